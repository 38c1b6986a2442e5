/* Types whose layout is easy to get wrong. */
#include <linux/ioctl.h>
#include <linux/types.h>

enum colour { RED, GREEN = 5, NONE = -1 };

struct holes { __u8 a; __u64 b; __u16 c; enum colour colour; _Bool on; __be16 port; };
struct bits { __u32 a:3, b:9, :2, c:20; __u8 d; __u64 e:40; __u16 :0; __u16 f:1; enum colour g:4; };
struct array_then_bits { char tag[3]; int a:5; };
struct tight { __u8 a; __u32 b; __u16 c:3; __u32 d:30; __u64 e; } __attribute__((packed));
struct wide { __u8 a; __u32 b __attribute__((aligned(16))); } __attribute__((aligned(64)));
#pragma pack(push, 2)
struct halves { __u8 a; __u64 b; __u8 c; };
#pragma pack(pop)
union either { __u8 a[5]; __u32 b; struct tight c; __u32 d:3; };
struct empty {};
struct flexible { __u64 a; __u8 count; __u16 items[]; };
struct list { struct list *next; struct holder *holder; const char *name; void (*call)(void); int parent; int resource; };
struct holder { __u8 a; struct list list; };
struct mixed {
	__u8 a;
	struct wide wide;
	__u8 b;
	struct tight tight[2];
	union either either;
	struct bits bits;
	struct empty empty;
	__u16 grid[3][5];
	union { __u8 c; __u64 d; };
	struct flexible inner;
	__u8 e;
	__int128 huge;
	long double real;
};

#define LAYOUT(number, type) _IOWR('y', number, type)
#define HOLES		LAYOUT(1, struct holes)
#define ARRAY_THEN_BITS	LAYOUT(2, struct array_then_bits)
#define HALVES		LAYOUT(3, struct halves)
#define FLEXIBLE	LAYOUT(4, struct flexible)
#define LIST		LAYOUT(5, struct list)
#define MIXED		LAYOUT(6, struct mixed)
#define UNDECLARED	LAYOUT(7, struct undeclared)
#define NO_COMMAND	_IOC_NR(HOLES)
