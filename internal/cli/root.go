// Package cli is longtail's command line: flags and output, one file a command.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"longtail/internal/diag"
	"longtail/internal/version"
)

// app is what every command shares. Results go to stdout; progress and logs go to stderr.
type app struct {
	stdout, stderr io.Writer
	json           bool
	logLevel       slog.LevelVar
	logOutput      logOutput
	log            *slog.Logger
}

type registration struct {
	group string
	build func(*app) *cobra.Command
}

var commands []registration

// register adds a command under one of the groups, or at the top when group is "".
// Each command's file calls it from init.
func register(group string, build func(*app) *cobra.Command) {
	commands = append(commands, registration{group, build})
}

var groups = map[string]string{
	"corpus":       "Inspect and move the programs of a workdir",
	"crash":        "Inspect the crashes of a workdir",
	"desc":         "Work with syscall descriptions",
	"fleet":        "Fuzz on many machines as one",
	"kernel":       "Build and check guest kernels",
	"prog":         "Work with programs",
	"repro-queue":  "Inspect and lease the crashes that wait to be reproduced",
	"repro-worker": "Reproduce the crashes of the queue",
	"seed":         "Make and judge programs for the calls that fuzzing rarely reaches",
}

// statusError makes a command exit with a status of its own.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// errReported makes a command exit with status 1 when its output has already said why.
var errReported = errors.New("failed")

// Main runs one command line and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C must end a shutdown that hangs.
	context.AfterFunc(ctx, stop)

	a := &app{stdout: stdout, stderr: stderr}
	a.logOutput.use(stderr)
	a.log = slog.New(newLogHandler(&a.logOutput, &a.logLevel))
	root := a.rootCommand()
	// Cobra's own errors come before any command starts, and all are about usage.
	started := false
	onStart(root, func() { started = true })
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, &diag.UsageError{}):
		fmt.Fprintf(stderr, "longtail: %s\nRun '%s --help' for usage.\n", strings.TrimSpace(err.Error()),
			cmd.CommandPath())
		return 2
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "longtail: interrupted")
	case !errors.Is(err, errReported):
		fmt.Fprintf(stderr, "longtail: %v\n", err)
	}
	if special, ok := errors.AsType[statusError](err); ok {
		return special.status
	}
	return 1
}

func onStart(cmd *cobra.Command, notify func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			notify()
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onStart(child, notify)
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "longtail",
		Short:         "A coverage-guided fuzzer for the Linux kernel",
		Example:       "  longtail fuzz --duration 10m",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Version = version.String()
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	root.PersistentFlags().TextVar(&a.logLevel, "log-level", &slog.LevelVar{},
		"least `level` to log: debug, info, warn or error")
	parents := map[string]*cobra.Command{"": root}
	for _, c := range commands {
		if parents[c.group] == nil {
			parents[c.group] = groupCommand(c.group)
			root.AddCommand(parents[c.group])
		}
		parents[c.group].AddCommand(c.build(a))
	}
	addCompletions(root)
	return root
}

func groupCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: groups[name],
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			return diag.Usagef("%s needs a subcommand: %s", name, strings.Join(names, ", "))
		},
	}
}

// result prints value as one line of JSON under --json, and calls text otherwise.
func (a *app) result(value any, text func(w io.Writer)) error {
	if !a.json {
		text(a.stdout)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// interactive reports whether progress may redraw the screen.
func (a *app) interactive() bool {
	file, ok := a.stderr.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
