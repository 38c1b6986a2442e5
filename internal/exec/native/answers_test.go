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
socket(family const[16], type const[3], protocol int32) sock_netlink
write(fd sock_netlink, data ptr[in, array[int8]], size len[data])
writev(fd sock_netlink, vector ptr[in, iovec], count const[1])
sendmsg(fd sock_netlink, message ptr[in, msghdr], flags const[0])
sendmmsg(fd sock_netlink, message ptr[inout, mmsghdr], count const[1], flags const[0])
recvfrom(fd sock_netlink, data ptr[out, array[int8]], size len[data], flags const[0x40], from const[0], from_size const[0])
syz_io_uring_setup(entries int32, params ptr[inout, array[int8]], a ptr[out, address], b ptr[out, address], c ptr[out, address]) fd
syz_io_uring_submit(a address, b address, c address, request ptr[in, array[int8]])
syz_io_uring_complete(a address, b address)
io_uring_enter(fd fd, submit int32, wait int32, flags int32, mask const[0], size const[0])
iovec {
	data	ptr[in, array[int8]]
	size	len[data, intptr]
}
msghdr {
	name	array[const[0, intptr], 2]
	vector	ptr[in, iovec]
	count	const[1, intptr]
	control	array[const[0, intptr], 3]
}
mmsghdr {
	header	msghdr
	sent	int32
}
`

const answersNumbers = `arches = amd64
__NR_socket = 41
__NR_write = 1
__NR_writev = 20
__NR_sendmsg = 46
__NR_sendmmsg = 307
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
	// Each way to send a request for the loopback device, with this length, type and flags.
	sends := func(header string) string {
		data := `&AUTO="` + header + `00000000000000000000000001"/32, AUTO`
		message := "{[0, 0], &AUTO={" + data + "}, 1, [0, 0, 0]}"
		return "write(r0, " + data + ")\nwritev(r0, &AUTO={" + data + "}, 1)\n" +
			"sendmsg(r0, &AUTO=" + message + ", 0)\nsendmmsg(r0, &AUTO={" + message + ", 0}, 1, 0)\n"
	}
	skipped := "ok" + strings.Repeat(" no answer", 4)
	submit := func(opcode, fd, tag int) string {
		return fmt.Sprintf(`syz_io_uring_submit(r1, r2, r3, &AUTO="%02x000000%02x%054x%02x"/64)`, opcode, fd, 0, tag) + "\n"
	}
	const (
		socket  = "r0 = socket(AUTO, AUTO, 0)\n"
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
		"each way":        {socket + sends("2000000012000100"), "ok ok ok ok ok"},
		"too long":        {socket + sends("2100000012000100"), skipped},
		"too short":       {socket + sends("0f00000012000100"), skipped},
		"no request":      {socket + sends("2000000012000400"), skipped},
		"a control type":  {socket + sends("2000000001000500"), skipped},
		"a route lookup":  {"r0 = socket(AUTO, AUTO, 10)\n" + sends("2000000000000000"), "ok ok ok ok ok"},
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
