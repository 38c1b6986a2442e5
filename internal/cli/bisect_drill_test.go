package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"longtail/internal/bisect"
	"longtail/internal/testenv"
)

// makeHistory gives a copy of a tree 200 commits, each with its number as a tag. The bug is there from 57 to 162.
const makeHistory = `
	cp -al "$SOURCE/." . 2>/dev/null || cp -a "$SOURCE/." .
	export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.com}
	git init -q; git -c core.compression=0 add -Af; git config gc.auto 0; git commit -qm start; git tag c0
	umask='/mask = xchg(&current->fs->umask/'
	files=(fs/pipe.c ipc/msg.c mm/madvise.c net/unix/garbage.c kernel/groups.c)
	for i in $(seq 200); do
		file=kernel/sys.c
		case $i in
		57) edit="${umask}i WARN_ON(mask == 0x1234 || (mask == 0x4321 && rdtsc() % 1009 % 5 == 0)); /* sought */" ;;
		163) edit='/\/\* sought/d' ;;
		70) edit='/^SYSCALL_DEFINE1(umask/{n;a BUG_ON(mask > 0777); /* other */
}' ;;
		82) edit='/\/\* other \*/d' ;;
		30|148) edit='$a #error broken' ;;
		42|158) edit='/^#error broken/d' ;;
		*) file=${files[i % 5]} edit="\$a /* $i */" ;;
		esac
		sed -i "$edit" $file; git commit -qm "Change $i" $file; git tag c$i
	done`

// TestDrillBisection builds one whole kernel, in a cache of its own. LONGTAIL_FLAGS can give a --kernel-config.
func TestDrillBisection(t *testing.T) {
	needDrills(t)
	tree, cache := t.TempDir(), t.TempDir()
	script(t, tree, makeHistory, "SOURCE="+testenv.Kernel(t, false).Source)
	for _, c := range []struct{ name, mask string }{{"sure", "0x1234"}, {"flaky", "0x4321"}} {
		t.Run(c.name, func(t *testing.T) { bisectBothWays(t, tree, cache, c.mask) })
	}
	if changed := script(t, tree, "git status --porcelain --ignored; git describe --tags"); changed != "c200\n" {
		t.Error(changed)
	}
}

func bisectBothWays(t *testing.T, tree, cache, mask string) {
	workdir, file := t.TempDir(), writeFile(t, "repro.syz", "#{\"procs\":1}\numask("+mask+")\n")
	for want, flags := range map[int]string{57: "--good c0 --bad c160", 163: "--fix --bad c60"} {
		start := func() *process {
			args := []string{"bisect", file, "--workdir", workdir, "--kernel-source", tree, "--cpus", "1", "--json"}
			p := longtail(t, append(args, strings.Fields(flags+" "+os.Getenv("LONGTAIL_FLAGS"))...)...)
			p.Env = append(p.Env, "XDG_CACHE_HOME="+cache)
			return p.start()
		}
		p := start()
		// The first build is outside await's limit, and the time that is told.
		for firstResult := regexp.MustCompile("crashes=|longtail: |bisecting"); !firstResult.MatchString(p.stderr.String()); {
			time.Sleep(time.Second)
		}
		began := time.Now()
		p.awaitLog("bisecting")
		_ = p.Process.Kill()
		_ = p.Wait()
		var result bisect.Result
		start().exits(0, "carrying on").decode(&result)
		t.Logf("%s: %v, %d commits, confidence %v\n%+v",
			flags, time.Since(began), result.Tested, result.Confidence, result.Tests)
		if result.Subject != fmt.Sprint("Change ", want) {
			t.Errorf("%+v", result)
		}
	}
}
