package cli

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"longtail/internal/testenv"
)

const tinySpec = "name: tiny\noperations: {list: [{name: get, do: {}}]}\n"

func TestGeneratedCallsAreCountedApart(t *testing.T) {
	spec, out := writeFile(t, "tiny.yaml", tinySpec), t.TempDir()
	var builtin, alone, together descCheckResult
	var generated descGenerateResult
	longtail(t, "desc", "check", "--json").exits(0).decode(&builtin)
	longtail(t, "desc", "generate", spec, "--out", out, "--json").exits(0).decode(&generated)
	longtail(t, "desc", "check", out, "--json").exits(0).decode(&alone)
	longtail(t, "desc", "check", "builtin,"+out, "--json").exits(0).decode(&together)
	want := callCounts{Written: builtin.Calls, Generated: 4}
	if generated.callCounts != want || together.callCounts != want || together.Calls != builtin.Calls+4 ||
		alone.callCounts != (callCounts{Generated: 4}) {
		t.Errorf("%+v\n%+v\n%+v", generated, alone, together)
	}
	printed := longtail(t, "desc", "generate", spec).exits(0).stdout.String()
	longtail(t, "desc", "check", "builtin,"+writeFile(t, "printed.txt", printed+"getpid$mine()\n")).exits(0,
		"written and 4 generated")
}

func TestGenerateKeepsEditedFiles(t *testing.T) {
	spec, out := writeFile(t, "tiny.yaml", tinySpec), t.TempDir()
	longtail(t, "desc", "generate", spec, "--out", out).exits(0)
	longtail(t, "desc", "generate", spec, "--out", out).exits(0)
	path := filepath.Join(out, "gen_tiny.txt")
	generated, _ := os.ReadFile(path)
	edited := string(generated) + "# mine\n"
	if err := os.WriteFile(path, []byte(edited), 0o644); err != nil {
		t.Fatal(err)
	}
	longtail(t, "desc", "generate", spec, "--out", out).exits(1, path, "--force")
	if text, _ := os.ReadFile(path); string(text) != edited {
		t.Errorf("the edit is gone:\n%s", text)
	}
	longtail(t, "desc", "generate", spec, "--out", out, "--force").exits(0)
	if text, _ := os.ReadFile(path); string(text) != string(generated) {
		t.Errorf("--force left\n%s", text)
	}
	longtail(t, "desc", "generate").exits(2)
	longtail(t, "desc", "generate", spec, "--device", "rtc0").exits(2, "full path")
}

// sendmsg succeeds whatever the kernel makes of a request, so its effects are checked: an address
// that can be bound, and a reply before the acknowledgement.
const generatedProgram = `r0 = openat$gen_tun(AUTO, &AUTO='/dev/net/tun\x00', 0x2, AUTO)
ioctl$gen_tun_TUNGETFEATURES(r0, AUTO, &AUTO)
r1 = socket$inet_udp(AUTO, 0x2, AUTO)
bind$inet(r1, &AUTO=ANY=[@ANYBLOB="020000000a0908070000000000000000"], 0x10)
r2 = socket$gen_rt_addr(AUTO, AUTO, AUTO)
sendmsg$gen_rt_addr_newaddr(r2, &AUTO={AUTO, AUTO, &AUTO={&AUTO={AUTO, AUTO, 0x605, AUTO, AUTO, {{0x2, 0x20, 0x0, 0x0, 0x2}}, {AUTO, AUTO, @ipv4=0xa090807}, [@ifa_local={AUTO, AUTO, @ipv4=0xa090807}]}, AUTO}, AUTO, AUTO, AUTO, AUTO}, AUTO)
bind$inet(r1, &AUTO=ANY=[@ANYBLOB="020000000a0908070000000000000000"], 0x10)
r3 = socket$gen_ethtool(AUTO, AUTO, AUTO)
r4 = syz_genetlink_get_family_id$gen_ethtool(&AUTO='ethtool\x00', r3)
sendmsg$gen_ethtool_linkstate_get(r3, &AUTO={AUTO, AUTO, &AUTO={&AUTO={AUTO, r4, AUTO, AUTO, AUTO, AUTO, AUTO, AUTO, {AUTO, AUTO, {[], [{AUTO, AUTO, 'lo\x00'}], [], []}}}, AUTO}, AUTO, AUTO, AUTO, AUTO}, AUTO)
recvfrom$gen_ethtool(r3, &AUTO=""/512, AUTO, AUTO, AUTO, AUTO)
recvfrom$gen_ethtool(r3, &AUTO=""/512, AUTO, AUTO, AUTO, AUTO)
recvfrom$gen_ethtool(r3, &AUTO=""/512, AUTO, AUTO, AUTO, AUTO)
`

func TestGeneratedCallsWorkInAGuest(t *testing.T) {
	t.Parallel()
	source, out := testenv.Kernel(t, false).Source, t.TempDir()
	specs := source + "/Documentation/netlink/specs/"
	longtail(t, "desc", "generate", source+"/drivers/net/tun.c", specs+"rt_addr.yaml", specs+"ethtool.yaml", "--out",
		out).exits(0)
	var result runResult
	longtail(t, "run", writeFile(t, "generated.prog", generatedProgram), "--descriptions", "builtin,"+out,
		"--json").exits(0).decode(&result)
	var got []syscall.Errno
	for _, call := range result.Calls {
		got = append(got, syscall.Errno(call.Errno))
	}
	if want := []syscall.Errno{3: syscall.EADDRNOTAVAIL, 12: syscall.EAGAIN}; !slices.Equal(got, want) {
		t.Errorf("%+v", result.Calls)
	}
}
