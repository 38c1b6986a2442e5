package native

import (
	"slices"

	"longtail/internal/prog"
)

var sendCalls = []string{"sendmsg", "sendmmsg", "sendto", "write", "writev"}

// netlinkSocket returns the socket on which a call sends a netlink message, or nil.
func netlinkSocket(c *prog.Call) *prog.Arg {
	if len(c.Args) == 0 || c.Args[0].Source == nil || !slices.Contains(sendCalls, c.Meta.CallName) {
		return nil
	}
	socket := c.Args[0].Source
	if !socket.Type.(*prog.ResourceType).Resource.Is("sock_netlink") {
		return nil
	}
	return socket
}

// netlinkSends has a bit for each call that sends a netlink message. Reads marks those whose replies
// the program may go on to read, so that the executor must leave them in the socket.
func netlinkSends(p *prog.Prog) (sends, reads uint64) {
	for i, c := range p.Calls {
		socket := netlinkSocket(c)
		if socket == nil {
			continue
		}
		sends |= 1 << i
		mayRead := func(later *prog.Call) bool {
			return netlinkSocket(later) != socket && slices.Contains(later.Uses(), socket)
		}
		if slices.ContainsFunc(p.Calls[i+1:], mayRead) {
			reads |= 1 << i
		}
	}
	return sends, reads
}
