package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// prober finds out, by trying them in a guest, which calls the kernel lacks.
type prober struct {
	ctx    context.Context
	target *prog.Target
	queue  *exec.Queue

	mu sync.Mutex
	// answers holds each trial by its text, since many variants share one.
	answers map[string]func() answer
}

type answer struct {
	errno syscall.Errno
	paths []string
}

// Probe returns why each call that cannot work is disabled, and the files that globs match.
func Probe(
	ctx context.Context, queue *exec.Queue, target *prog.Target, calls []*prog.Syscall,
) (map[*prog.Syscall]string, map[string][]string) {
	p := &prober{ctx: ctx, target: target, queue: queue, answers: map[string]func() answer{}}
	// One variant speaks for all of a call's: the plain one, which sorts first, if there is one.
	speakers := map[string]*prog.Syscall{}
	for _, call := range slices.Backward(calls) {
		speakers[call.CallName] = call
	}
	reasons, globs := map[*prog.Syscall]string{}, map[string][]string{}
	var trials sync.WaitGroup
	for _, call := range calls {
		trials.Go(func() {
			reason := p.lack(call, speakers[call.CallName])
			for _, pattern := range target.Globs(call) {
				paths := p.glob(pattern)
				if len(paths) == 0 && reason == "" {
					reason = "no file matches " + pattern
				}
				p.mu.Lock()
				globs[pattern] = paths
				p.mu.Unlock()
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			if reason != "" {
				reasons[call] = reason
			}
		})
	}
	trials.Wait()
	return reasons, globs
}

func (p *prober) ask(key string, request exec.Request) answer {
	p.mu.Lock()
	if p.answers[key] == nil {
		p.answers[key] = sync.OnceValue(func() answer {
			got, _ := exec.Do(p.ctx, p.queue, request, func(result *exec.Result) answer {
				if len(result.Calls) > 0 && result.Calls[0].Finished {
					return answer{errno: syscall.Errno(result.Calls[0].Errno)}
				}
				return answer{paths: result.Paths}
			})
			return got
		})
	}
	get := p.answers[key]
	p.mu.Unlock()
	return get()
}

func (p *prober) try(trial *prog.Prog) syscall.Errno {
	return p.ask(trial.Text(), exec.Request{Prog: trial}).errno
}

// glob expands "a:b:-c": the files that match a or b, without c.
func (p *prober) glob(patterns string) (paths []string) {
	for pattern := range strings.SplitSeq(patterns, ":") {
		if excluded, ok := strings.CutPrefix(pattern, "-"); ok {
			paths = slices.DeleteFunc(paths, func(path string) bool { return path == excluded })
		} else {
			paths = append(paths, p.ask(pattern, exec.Request{Glob: pattern}).paths...)
		}
	}
	return paths
}

// lack says what the kernel lacks for a call, or returns "".
func (p *prober) lack(call, speaker *prog.Syscall) string {
	if call.Pseudo {
		return p.lackForPseudo(call)
	}
	// Bad values everywhere make a call fail before it can do anything, unless it does not exist.
	if p.try(p.withBadPointers(speaker, 1)) == syscall.ENOSYS {
		return fmt.Sprintf("the kernel has no %s (ENOSYS)", call.CallName)
	}
	switch call.CallName {
	case "open", "openat":
		return p.lackOfFile(call)
	case "socket", "socketpair":
		return p.lackOfProtocol(call)
	}
	return ""
}

// withBadPointers returns a call whose pointers are special ones: 0 for null, or 1 for a kernel address.
func (p *prober) withBadPointers(call *prog.Syscall, special uint64) *prog.Prog {
	trial := p.target.DefaultProg(call)
	for _, arg := range trial.Calls[0].Args {
		if _, isPointer := arg.Type.(*prog.PtrType); isPointer {
			arg.Val = special
			arg.Inner = nil
		}
	}
	return trial
}

func (p *prober) lackIf(trial *prog.Prog, errno syscall.Errno, what string) string {
	if trial != nil && p.try(trial) == errno {
		return "the kernel has no " + what
	}
	return ""
}

// Pseudo-syscalls are the executor's own code, and bad values can make them slow or fatal.
func (p *prober) lackForPseudo(call *prog.Syscall) string {
	switch call.CallName {
	case "syz_open_dev":
		return p.lackOfFile(call)
	case "syz_init_net_socket":
		return p.lackOfProtocol(call)
	case "syz_genetlink_get_family_id":
		if p.try(p.target.DefaultProg(call)) != 0 {
			return "the kernel has no such netlink family"
		}
	case "syz_mount_image":
		return p.lackIf(p.mountOfNothing(call), syscall.ENODEV, "such file system")
	case "syz_emit_ethernet", "syz_extract_tcp_res":
		return p.lackIf(p.target.DefaultProg(call), syscall.EBADF, "tap device")
	case "syz_io_uring_setup":
		return p.lackIf(p.withBadPointers(call, 1), syscall.ENOSYS, "io_uring")
	case "syz_usbip_server_init":
		return p.lackIf(p.target.DefaultProg(call), syscall.ENOENT, "vhci_hcd")
	case "syz_vhci_connect", "syz_emit_vhci":
		return p.lackIf(p.target.DefaultProg(call), syscall.ENOENT, "/dev/vhci")
	case "syz_80211_inject_frame":
		return p.lackIf(p.target.DefaultProg(call), syscall.ENOENT, "mac80211_hwsim")
	case "syz_80211_join_ibss":
		return p.lackIf(p.withFirstString(call), syscall.ENODEV, "mac80211_hwsim")
	case "syz_usb_connect":
		return p.lackIf(p.withBadPointers(call, 0), syscall.ENOENT, "/dev/raw-gadget")
	}
	return ""
}

// withFirstString returns a call whose first argument is one of the strings that it is described with, or nil.
func (p *prober) withFirstString(call *prog.Syscall) *prog.Prog {
	trial := p.target.DefaultProg(call)
	if args := trial.Calls[0].Args; len(args) > 0 && len(args[0].Inner) > 0 {
		if kind, ok := args[0].Inner[0].Type.(*prog.BufferType); ok && len(kind.Values) > 0 {
			args[0].Inner[0].Data = kind.Values[0]
			return trial
		}
	}
	return nil
}

// mountOfNothing returns a mount with no image, or nil. The kernel looks for the directory before the file system.
func (p *prober) mountOfNothing(call *prog.Syscall) *prog.Prog {
	trial := p.withFirstString(call)
	if trial == nil || len(call.Args) < 2 || len(trial.Calls[0].Args[1].Inner) == 0 {
		return nil
	}
	trial.Calls[0].Args[1].Inner[0].Data = "./file0\x00"
	return trial
}

func (p *prober) lackOfFile(call *prog.Syscall) (reason string) {
	// A call that waits for another's effect may open a file which only that makes.
	isToken := func(field prog.Field) bool {
		resource, ok := field.Type.(*prog.ResourceType)
		return ok && field.Name == "after" && !resource.Resource.Is("fd")
	}
	if slices.ContainsFunc(call.Args, isToken) {
		return ""
	}
	for i, field := range call.Args {
		pointer, _ := field.Type.(*prog.PtrType)
		if pointer == nil {
			continue
		}
		name, _ := pointer.Elem.(*prog.BufferType)
		if name == nil {
			continue
		}
		for _, path := range name.Values {
			trial := p.target.DefaultProg(call)
			trial.Calls[0].Args[i].Inner[0].Data = path
			errno := p.try(trial)
			if !strings.HasPrefix(path, "/") ||
				!slices.Contains([]syscall.Errno{syscall.ENOENT, syscall.ENODEV, syscall.ENXIO}, errno) {
				return ""
			}
			reason = fmt.Sprintf("cannot open %s: %v", strings.TrimRight(path, "\x00"), errno)
		}
	}
	return reason
}

func (p *prober) lackOfProtocol(call *prog.Syscall) (reason string) {
	fixed := func(i int) bool {
		if i >= len(call.Args) {
			return false
		}
		_, ok := call.Args[i].Type.(*prog.ConstType)
		return ok
	}
	if !fixed(0) {
		return ""
	}
	trials, whole := []*prog.Prog{p.target.DefaultProg(call)}, fixed(1) && fixed(2)
	if len(call.Args) > 1 {
		if types, ok := call.Args[1].Type.(*prog.FlagsType); ok {
			trials, whole = nil, fixed(2)
			for i, value := range types.Values {
				trials = append(trials, p.target.DefaultProg(call))
				trials[i].Calls[0].Args[1].Val = value
			}
		}
	}
	for _, trial := range trials {
		errno := p.try(trial)
		reason = fmt.Sprintf("the kernel cannot make this socket: %v", errno)
		if errno == syscall.EAFNOSUPPORT {
			break
		}
		if !whole || errno != syscall.EPROTONOSUPPORT && errno != syscall.ESOCKTNOSUPPORT {
			return ""
		}
	}
	return reason
}
