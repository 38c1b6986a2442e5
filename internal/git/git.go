// Package git runs git, whatever hook or repository longtail itself was started from.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var location = regexp.MustCompile(`^GIT_(?:DIR|WORK_TREE|INDEX_FILE)=`)

// Run runs git in dir. It takes dir for the top, whatever repository may lie above it.
func Run(ctx context.Context, dir string, input []byte, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	whole, _ := filepath.Abs(dir)
	cmd.Dir = dir
	// One that outlived a kill would go on in a checkout that the next longtail has taken over.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stdin = bytes.NewReader(input)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), location.MatchString),
		"LC_ALL=C", "GIT_CEILING_DIRECTORIES="+filepath.Dir(whole))
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		err = fmt.Errorf("%.1000s", bytes.TrimSpace(failure.Stderr))
	}
	return output, err
}

// Line is Run for an answer of one line.
func Line(ctx context.Context, dir string, args ...string) (string, error) {
	output, err := Run(ctx, dir, nil, args...)
	return strings.TrimSpace(string(output)), err
}
