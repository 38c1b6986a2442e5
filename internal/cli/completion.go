package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/executor"
	"longtail/internal/crash"
	"longtail/internal/kernel"
)

var flagChoices = map[string][]string{
	"accel": {"auto", "kvm", "tcg"}, "arch": {"amd64", "arm64"}, "executor": {nativeExecutor, stockExecutor},
	"feedback":  {"on", "off"},
	"log-level": {"debug", "info", "warn", "error"}, "profile": {"default", "wide"}, "sandbox": executor.Sandboxes,
	"sanitizer": kernel.Sanitizers, "seeding": {"off", "plan", "llm"},
}

// addCompletions teaches the scripts of 'longtail completion' the values of flags and arguments.
func addCompletions(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		switch name := flag.Name; {
		case flagChoices[name] != nil:
			_ = cmd.RegisterFlagCompletionFunc(name,
				cobra.FixedCompletions(flagChoices[name], cobra.ShellCompDirectiveNoFileComp))
		case slices.Contains([]string{"enable", "disable", "calls", "target"}, name):
			_ = cmd.RegisterFlagCompletionFunc(name, completeCall)
		case slices.Contains([]string{
			"workdir", "compare", "module", "kernel-source", "source", "syzkaller", "seeds", "html",
		}, name):
			_ = cmd.MarkFlagDirname(name)
		}
	})
	if strings.Contains(cmd.Use, " CRASH") {
		cmd.ValidArgsFunction = completeCrash
	} else if strings.HasSuffix(cmd.Use, " CALL") {
		cmd.ValidArgsFunction = completeCall
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

// completeCall completes the last name of a list.
func completeCall(cmd *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	descriptions, _ := cmd.Flags().GetString("descriptions")
	compiled, err := specOf(descriptions, "").Compile()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	for _, call := range compiled.InOrder() {
		if strings.HasPrefix(earlier+call.Name, typed) {
			names = append(names, earlier+call.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeCrash(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	workdir, _ := cmd.Flags().GetString("workdir")
	crashes, _ := crash.NewStore(workdir).List()
	for _, c := range crashes {
		ids = append(ids, cobra.CompletionWithDesc(c.ID[:min(len(c.ID), 8)], c.Title))
	}
	return ids, cobra.ShellCompDirectiveDefault
}
