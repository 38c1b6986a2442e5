package native

import (
	"fmt"
	"strings"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

const answersDescriptions = `
resource fd[int32]: -1
resource sock_netlink[fd]
resource address[int64]
socket(family const[16], type const[3], protocol const[0]) sock_netlink
write(fd sock_netlink, data ptr[in, array[int8]], size len[data])
recvfrom(fd sock_netlink, data ptr[out, array[int8]], size len[data], flags const[0x40], from const[0], from_size const[0])
syz_io_uring_setup(entries int32, params ptr[inout, array[int8]], a ptr[out, address], b ptr[out, address], c ptr[out, address]) fd
syz_io_uring_submit(a address, b address, c address, request ptr[in, array[int8]])
syz_io_uring_complete(a address, b address)
io_uring_enter(fd fd, submit int32, wait int32, flags int32, mask const[0], size const[0])
`

const answersNumbers = `arches = amd64
__NR_socket = 41
__NR_write = 1
__NR_recvfrom = 45
__NR_io_uring_enter = 426
`

func TestASendSucceedsOnlyIfTheKernelAcceptsIt(t *testing.T) {
	compiled, err := syzlang.Compile([]syzlang.Source{
		{Name: "a.txt", Text: answersDescriptions}, {Name: "a.txt.const", Text: answersNumbers},
	}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	// RTM_GETLINK, with no ACK asked for.
	getLink := func(index int) string {
		return fmt.Sprintf(`write(r0, &AUTO="2000000012000100000000000000000000000000%02x"/32, AUTO)`, index) + "\n"
	}
	submit := func(opcode, fd, tag int) string {
		return fmt.Sprintf(`syz_io_uring_submit(r1, r2, r3, &AUTO="%02x000000%02x%054x%02x"/64)`, opcode, fd, 0, tag) + "\n"
	}
	const (
		socket  = "r0 = socket(AUTO, AUTO, AUTO)\n"
		receive = `recvfrom(r0, &AUTO=""/64, AUTO, AUTO, AUTO, AUTO)` + "\n"
		ring    = `r0 = syz_io_uring_setup(4, &AUTO="00"/120, &AUTO=<r1=>0, &AUTO=<r2=>0, &AUTO=<r3=>0)` + "\n"
		enter   = "io_uring_enter(r0, 4, 1, 1, AUTO, AUTO)\n"
		take    = "syz_io_uring_complete(r1, r2)\n"

		loopback, absent = 1, 99
		nop, closing     = 0, 19
	)
	g := startGuest(t, guestConfig(t), 1)
	for name, c := range map[string]struct{ text, want string }{
		"each message":    {socket + getLink(loopback) + getLink(absent) + getLink(loopback), "ok ok ENODEV ok"},
		"a reply to read": {socket + getLink(absent) + receive + receive, "ok ENODEV ok EAGAIN"},
		"a hidden reply":  {socket + getLink(loopback) + getLink(absent) + receive + receive, "ok ok no answer ok ok"},
		"only queued":     {ring + submit(nop, 0, 1), "ok no answer"},
		"each request":    {ring + submit(nop, 0, 1) + submit(closing, absent, 2) + enter, "ok ok EBADF ok"},
		"a shared tag":    {ring + submit(nop, 0, 1) + submit(closing, absent, 1) + enter, "ok EBADF EBADF ok"},
		"already taken":   {ring + submit(nop, 0, 1) + enter + take, "ok ok ok ok"},
	} {
		p, err := compiled.Target.Parse(c.text, prog.Lenient)
		if err != nil {
			t.Fatal(name, err)
		}
		var words []string
		for _, call := range g.do(t, exec.Request{Prog: p}).Calls {
			word := "ok"
			if !call.Succeeded() {
				word = exec.ErrnoName(call.Failure())
			}
			words = append(words, word)
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
