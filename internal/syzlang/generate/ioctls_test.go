package generate

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/testenv"
)

// fieldsInC returns the fields that have a name in C too.
func fieldsInC(s *prog.StructType) []prog.Field {
	return slices.DeleteFunc(slices.Clone(s.Fields), func(f prog.Field) bool {
		return strings.HasPrefix(f.Name, "padding") || strings.HasPrefix(f.Name, "unnamed")
	})
}

// C has no constant for a bitfield's place, so a small program prints it.
const layoutProgram = `#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include "layouts.h"
#define SIZE(T) printf(#T " %zu\n", sizeof(T));
#define FIELD(T, f) printf(#T "." #f " %zu\n", offsetof(T, f));
#define BITS(T, f) { \
	union { T t; unsigned char bytes[sizeof(T)]; } u; int first = -1, count = 0; \
	memset(&u, 0, sizeof(u)); u.t.f = -1; \
	for (int i = sizeof(u) * 8 - 1; i >= 0; i--) if (u.bytes[i / 8] >> i % 8 & 1) first = i, count++; \
	printf(#T "." #f " %d:%d\n", first, count); }
int main(void) {
`

func TestOddLayoutsAreTheCompilers(t *testing.T) {
	generated, result := compiled(t, "testdata/layouts.h")
	program, want := layoutProgram, ""
	expect := func(macro, cType, field string, value any) {
		if field == "" {
			program += fmt.Sprintf("%s(%s)\n", macro, cType)
			want += fmt.Sprintln(cType, value)
		} else {
			program += fmt.Sprintf("%s(%s, %s)\n", macro, cType, field)
			want += fmt.Sprintln(cType+"."+field, value)
		}
	}
	expect("SIZE", "union either", "", result.Aggregates["either$gen_layouts"].Common().Size)
	for name := range strings.FieldsSeq("holes bits array_then_bits tight wide halves flexible list holder mixed") {
		s := result.Aggregates[name+"$gen_layouts"].(*prog.StructType)
		if !s.Varlen {
			expect("SIZE", "struct "+name, "", s.Size)
		}
		for _, f := range fieldsInC(s) {
			if scalar, ok := f.Type.(prog.Scalar); ok && scalar.Int().BitLength != 0 {
				expect("BITS", "struct "+name, f.Name,
					fmt.Sprint(f.Offset*8+scalar.Int().BitOffset, ":", scalar.Int().BitLength))
			} else {
				expect("FIELD", "struct "+name, strings.TrimSuffix(f.Name, "_"), f.Offset)
			}
		}
	}
	source := write(t, "layouts.c", program+"}\n")
	got, err := exec.Command("sh", "-c", `gcc -w -Itestdata -o "$0.out" "$0" && "$0.out"`, source).CombinedOutput()
	if err != nil || string(got) != want {
		t.Errorf("%v: the compiler has\n%s\nand the description\n%s", err, got, want)
	}
	holds(t, generated.Descriptions[0], "tag array[int8, 3]", "colour flags[colour, int32] on int8[0:1] port int16be",
		"colour = 0x0, 0x5, 0xffffffff",
		"count len[items, int8] items array[int16]", "next ptr[inout, list, opt]", "name ptr[in, string]",
		"grid array[array[int16, 5], 3]")
	if notes := strings.Join(generated.Notes, "\n"); !strings.Contains(notes, "UNDECLARED is left out") ||
		strings.Contains(generated.Descriptions[0].Text.Text, "NO_COMMAND") {
		t.Error(notes)
	}
	usable(t, result.Target)
}

func TestKernelHeadersGiveTheCompilersLayoutsAndNumbers(t *testing.T) {
	tree := defaultTree(t)
	for _, header := range []string{"rtc", "loop", "uinput", "watchdog", "videodev2", "kvm", "usbdevice_fs", "btrfs"} {
		include := "uapi/linux/" + header + ".h"
		_, result := compiled(t, filepath.Join(tree.Source, "include", include))
		want := map[string]uint64{}
		for name, typ := range result.Aggregates {
			if s, ok := typ.(*prog.StructType); ok {
				name, _, _ = strings.Cut(name, "$")
				if !s.Varlen {
					want[fmt.Sprintf("sizeof(struct %s)", name)] = s.Size
				}
				for _, f := range fieldsInC(s) {
					want[fmt.Sprintf("__builtin_offsetof(struct %s, %s)", name, f.Name)] = f.Offset
				}
			}
		}
		for _, call := range result.Target.Syscalls {
			if command, ok := strings.CutPrefix(call.Name, "ioctl$gen_"+header+"_"); ok &&
				!strings.HasPrefix(command, "with_") {
				want["(unsigned)"+command] = call.Args[1].Type.(*prog.ConstType).Value
			}
		}
		got, err := tree.Eval(t.Context(), syzlang.Needs{Includes: []string{"linux/fs.h", include}},
			slices.Sorted(maps.Keys(want)))
		// Types without a name, and bitfields, cannot be asked about.
		if err != nil || len(got) < max(len(want)*2/3, 10) {
			t.Errorf("%s: C knows %d of %d: %v", header, len(got), len(want), err)
		}
		for expression, value := range got {
			if value != want[expression] {
				t.Errorf("%s: %s is %d in C, and %d here", header, expression, value, want[expression])
			}
		}
		usable(t, result.Target)
	}
}

func TestModuleIsReadFromItsCode(t *testing.T) {
	generated, result := compiled(t, "testdata/widget")
	if len(generated.Descriptions) != 1 {
		t.Fatalf("%d descriptions of one driver", len(generated.Descriptions))
	}
	holds(t, generated.Descriptions[0], `string["/dev/widget-control"]`,
		"WIDGET_RUN(fd device, cmd const[0x40307701], arg ptr[in, widget_job])",
		"WIDGET_SPEED(fd device, cmd const[0x40047702], arg intptr)",
		"WIDGET_ATTACH(fd device, cmd const[0x7703], arg fd)",
		"WIDGET_RESET(fd device, cmd const[0x7704], arg const[0])",
		"WIDGET_QUERY(fd device, cmd const[0x7705], arg ptr[out, widget_job])",
		"WIDGET_LIMIT(fd device, cmd const[0x80047706], arg ptr[inout, int32])",
		"argsz bytesize[parent, int32] flags flags[widget_job_flags, int32] done_fd fd source fd",
		"where ptr64[inout, array[int8]] where_size bytesize[where, int32] nsteps len[steps, int32] steps ptr[inout, array[int16]]",
		"reserved array[const[0, int32], 2]", "widget_job_flags = 0x1, 0x8")
	withBuiltin(t, generated)
	usable(t, result.Target)
}

func TestKernelDriversAreReadFromTheirCode(t *testing.T) {
	for path, wants := range map[string][]string{
		"block/loop.c": {
			`"/dev/loop-control", "/dev/loop0"`, "cmd const[0x4c00], arg fd)",
			"cmd const[0x4c05], arg ptr[out, loop_info64])",
		},
		"input/misc/uinput.c": {`"/dev/uinput"`, "UI_SET_EVBIT(fd device, cmd const[0x40045564], arg intptr)"},
		// The default kernel lacks the options that this one compiles with.
		"watchdog/watchdog_dev.c": {`"/dev/watchdog"`, "arg ptr[out, watchdog_info]"},
	} {
		generated, _ := compiled(t, filepath.Join(defaultTree(t).Source, "drivers", path))
		holds(t, generated.Descriptions[0], wants...)
	}
}

func TestOnBuiltinDerivesItsDescriptors(t *testing.T) {
	generated, err := from(t, Options{OnBuiltin: true, Devices: []string{"/dev/other"}}, "testdata/widget/widget.h",
		"testdata/sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	holds(t, generated.Descriptions[0], `string["/dev/other"]`)
	target := withBuiltin(t, generated).Target
	for _, name := range []string{"openat$gen_widget", "socket$gen_sample"} {
		if lineage := target.Syscall(name).Ret.Resource.Lineage; lineage[0] != "fd" {
			t.Errorf("%s returns %v", name, lineage)
		}
	}
}

func TestArgumentsAreReadFromTheCode(t *testing.T) {
	generated, _ := compiled(t, filepath.Join(testenv.Kernel(t, false).Source, "drivers/net/tun.c"))
	text := generated.Descriptions[0].Text.Text
	for _, want := range []string{
		`SIOCSIFHWADDR\(.*arg ptr\[\w+, ifreq`, `TUNSETOWNER\(.*arg intptr`, `# .*IFF_TUN\b`, `ifru_flags\s+flags\[`,
	} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
	if strings.Contains(text, "ifru_mtu") || strings.Contains(text, "TUN_TYPE_MASK") {
		t.Errorf("an option that tun never uses, or a mask among its flags:\n%s", text)
	}
	generated, _ = compiled(t, write(t, "tabled.c", `#include <linux/fs.h>
#include <linux/uaccess.h>
enum { KIND_A = 7, KIND_B = 9 };
struct thing { __u32 handle, kind; };
#define MAKE _IOWR('t', 1, struct thing)
#define DROP _IOW('t', 2, struct thing)
#define NAME _IO('t', 3)
#define LEVEL _IOW('t', 4, int)
static long make(struct thing *t) { return t->kind == KIND_A || t->kind == KIND_B; }
static long name(void __user *arg) { struct thing t; return copy_from_user(&t, arg, sizeof(t)); }
static long level(unsigned long arg) { return arg > 3; }
void *table[][2] = {{(void *)MAKE, make}, {(void *)DROP, make}, {(void *)NAME, name}, {(void *)LEVEL, level}};
`))
	holds(t, generated.Descriptions[0], "cmd const[0x7403], arg ptr[in, thing]", "cmd const[0x40047404], arg intptr",
		"handle handle_int32[opt] kind flags[thing_kind, int32]", "thing_kind = 0x7, 0x9")
}

func TestAReturnedDescriptorGetsItsOwnCommands(t *testing.T) {
	const header = `#include <linux/anon_inodes.h>
#include <linux/fs.h>
#define OPEN_JOB _IO('j', 1)
#define VERSION _IO('j', 2)
#define START _IO('j', 3)
#define TUNE _IO('j', 4)
long arch_ioctl(struct file *f, unsigned int cmd, unsigned long arg);
`
	dir := filepath.Dir(write(t, "main.c", header+`
static long job_ioctl(struct file *f, unsigned int cmd, unsigned long arg)
{
	switch (cmd) { case START: return 0; case VERSION: return 2; }
	return arch_ioctl(f, cmd, arg);
}
static const struct file_operations job_fops = { .unlocked_ioctl = job_ioctl };
static long open_job(void) { return anon_inode_getfd("job", &job_fops, NULL, 0); }
static long dev_ioctl(struct file *f, unsigned int cmd, unsigned long arg)
{
	switch (cmd) { case OPEN_JOB: return open_job(); case VERSION: return 1; }
	return -ENOTTY;
}
const struct file_operations dev_fops = { .unlocked_ioctl = dev_ioctl };
`))
	arch := header + "long arch_ioctl(struct file *f, unsigned int cmd, unsigned long arg) " +
		"{ if (cmd == TUNE) return arg; return 0; }"
	if err := os.WriteFile(filepath.Join(dir, "arch.c"), []byte(arch), 0o644); err != nil {
		t.Fatal(err)
	}
	generated, result := compiled(t, dir)
	main := generated.Descriptions[0]
	holds(t, main, "OPEN_JOB(fd device, cmd const[0x6a01], arg const[0]) job", "START(fd job,",
		"VERSION(fd job,", "VERSION_2(fd device,")
	holds(t, generated.Descriptions[1], "TUNE(fd job$"+strings.TrimSuffix(main.Text.Name, ".txt"))
	usable(t, result.Target)
}

func TestHandlesAndLimitsGoByTheirNames(t *testing.T) {
	generated, result := compiled(t, write(t, "lamp.h", `#include <linux/ioctl.h>
#include <linux/types.h>
struct lamp_list { __u64 lamp_id_ptr; __u32 count_lamps, pad; };
struct lamp_state { __u32 lamp_id, handle; };
struct lamp_info { __u32 lamp_id; };
struct lamp_buffer { __u32 handle, pad; __u64 userspace_addr, size; };
struct lamp_mask { __u32 bits[2]; };
struct lamp_range { __u32 min, max; struct lamp_mask colours; __u32 handles[2]; };
#define LAMP_LIST _IOWR('l', 1, struct lamp_list)
#define LAMP_SHOW _IOWR('l', 2, struct lamp_state)
#define LAMP_INFO _IOWR('l', 3, struct lamp_info)
#define LAMP_CREATE_BUFFER _IOWR('l', 4, struct lamp_buffer)
#define LAMP_LIMIT _IOW('l', 5, struct lamp_range)
`))
	holds(t, generated.Descriptions[0],
		"lamp_id_ptr ptr64[inout, array[lamp_id_int32[opt]]] count_lamps len[lamp_id_ptr, int32]",
		"lamp_id lamp_id_int32[opt] (in) handle handle_int32[opt] (in)",
		"handle handle_int32[opt] pad const[0, int32] userspace_addr vma64[1:4] size bytesize[userspace_addr, int64]",
		"min int32 max int32[-1:-1]", "bits array[int32[-1:-1], 2]", "handles array[handle_int32[opt], 2]")
	usable(t, result.Target)
}
