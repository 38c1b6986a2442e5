package repro

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"longtail/executor"
	"longtail/internal/crash"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// COptions says what a C reproducer does beside making its calls.
type COptions struct {
	// Sandbox gives it the executor's network, limits and signal handlers, and a directory of its own.
	Sandbox bool
	// Threaded goes on past a call that blocks.
	Threaded bool
	// Repeat runs it until it is stopped.
	Repeat bool
	// User is "setuid" or "namespace" to give up root as those sandboxes do.
	User string
	// Modules names those that must be loaded first.
	Modules []string
}

// patienceMillis is how long a call may take before it counts as blocked. Emulated guests need this much.
const patienceMillis = 100

type cFile struct {
	COptions
	prog.CWriter
	body  strings.Builder
	steps int
	// devices has a bit for each of executor.Devices that a program names.
	devices uint32
}

// C returns one C file that carries out a recipe.
func C(title string, recipe Recipe, options COptions) (string, error) {
	f := &cFile{COptions: options}
	var names []string
	var arch string
	for i, p := range recipe.Programs {
		if at := slices.IndexFunc(p.Calls, lacksSource); at >= 0 {
			return "", fmt.Errorf(
				"%s is a pseudo-syscall, of which longtail has no C source; syzkaller's syz-prog2c has",
				p.Calls[at].Meta.CallName)
		}
		p, err := p.WithInflatedImages(prog.ImagesForC)
		if err != nil {
			return "", err
		}
		// A program too large to encode has never had its devices.
		encoded, _ := p.Encode(nil, func(*prog.Syscall) uint64 { return 0 })
		f.devices |= executor.DevicesIn(encoded)
		arch = p.Target.Name
		names = append(names, "program")
		if len(recipe.Programs) > 1 {
			names[i] += fmt.Sprint(i + 1)
		}
		f.program(names[i], p, executor.MountsIn(encoded))
	}
	f.main(names, recipe.Parallel)

	var text strings.Builder
	// A backslash at its end, even as a trigraph, would join the next line to the comment.
	fmt.Fprintf(&text, "// %s\n",
		strings.NewReplacer(`\`, "/", "??", "?").Replace(cmp.Or(title, "A program in C, written by longtail.")))
	text.WriteString(
		"// It can crash the kernel: run it as root, and only in a guest.\n// gcc -pthread repro.c -o repro\n#define _GNU_SOURCE\n")
	for _, module := range options.Modules {
		if name := filepath.Base(module); module != kernel.NoModules {
			fmt.Fprintf(&text, "// It needs the module %q to be loaded.\n", strings.ReplaceAll(name, "??", "?"))
		}
	}
	if crash.IsLeak(title) {
		text.WriteString("// Wait 5 s after it, write \"scan\" to /sys/kernel/debug/kmemleak twice, and read that file.\n")
	}
	text.WriteString(executor.HelpersFor(f.body.String(), arch))
	text.WriteString("\n// These are the kernel's values, which the C library's headers may lack or change.\n")
	for _, name := range slices.Sorted(maps.Keys(f.Constants)) {
		fmt.Fprintf(&text, "#undef %s\n#define %[1]s %#x\n", name, f.Constants[name])
	}
	for i, value := range f.Variables {
		if i == 0 {
			text.WriteString("\n")
		}
		fmt.Fprintf(&text, "static uint64_t r%d = %d;\n", i, int64(value))
	}
	return text.String() + f.body.String(), nil
}

func lacksSource(c *prog.Call) bool { return c.Meta.Pseudo && !executor.HasPseudoCall(c.Meta.CallName) }

func (f *cFile) function(signature string, lines []string) {
	fmt.Fprintf(&f.body, "\n%s\n{\n\t%s\n}\n", signature, strings.Join(lines, "\n\t"))
}

func (f *cFile) program(name string, p *prog.Prog, mounts uint32) {
	var lines []string
	if f.Sandbox {
		lines = append(lines, "enter_new_directory();")
	}
	// Mounts would outlive the process, and pile up.
	if f.Repeat && (mounts != 0 ||
		slices.ContainsFunc(p.Calls, func(c *prog.Call) bool { return c.FileSystem() != "" })) {
		lines = append(lines, "unshare(CLONE_NEWNS);")
	}
	for i, plan := range executor.Mounts {
		if mounts>>i&1 != 0 {
			lines = append(lines, fmt.Sprintf("add_mount(%q, (char[32]){0});", plan.Name))
		}
	}
	stepsBefore := f.steps
	for i, statements := range f.Calls(p) {
		c, patience := p.Calls[i], int64(0)
		if !c.Props.Async && !f.Threaded {
			lines = append(lines, statements...)
			continue
		}
		if !c.Props.Async {
			patience = patienceMillis + c.Meta.Attrs.Timeout.Milliseconds()
		}
		f.steps++
		f.function(fmt.Sprintf("static void step%d(void)", f.steps), statements)
		lines = append(lines, fmt.Sprintf("in_thread(step%d, %d);", f.steps, patience))
	}
	if f.steps > stepsBefore {
		lines = append(lines,
			fmt.Sprintf("usleep(%d * 1000); // for the threads that are still at work", patienceMillis))
	}
	f.function("static void "+name+"(void)", lines)
}

func (f *cFile) main(programs []string, parallel bool) {
	var lines []string
	add := func(wanted bool, more ...string) {
		if wanted {
			lines = append(lines, more...)
		}
	}
	uses := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.Contains(f.body.String(), name+"(") || strings.Contains(f.body.String(), "("+name+",")
		})
	}
	add(uses("arm_fault"), "allow_faults();")
	add(parallel, "fork();")
	add(uses("syz_init_net_socket", "syz_emit_vhci", "syz_vhci_connect"), "remember_first_network();")
	add(f.User == "namespace", "become_nobody();", "enter_user_namespace();")
	add(f.Sandbox || f.User == "namespace" || f.devices != 0 || uses("syz_emit_ethernet", "syz_extract_tcp_res"),
		"network_create();")
	for i, plan := range executor.Devices {
		add(f.devices>>i&1 != 0, fmt.Sprintf("add_device(%q);", plan.Name))
	}
	add(f.User == "setuid", "become_nobody();")
	add(f.Sandbox, "sandbox_confine_worker();", "survive_signals();")
	add(uses("GUARDED", "PSEUDO"), "catch_faults();")
	add(uses("AT", "MEMORY", "FIELD"), "map_data_area();")
	add(f.Repeat, "for (;;) {")
	for _, name := range programs {
		add(f.Repeat, "\tin_process("+name+");")
		add(!f.Repeat && len(programs) > 1, "in_process("+name+");")
		add(!f.Repeat && len(programs) == 1, name+"();")
	}
	add(f.Repeat, "}")
	f.function("int main(void)", lines)
}
