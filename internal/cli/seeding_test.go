package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

const (
	pipeProgram  = "pipe(&AUTO={<r0=>0, <r1=>0})\ngetuid()\nwrite(r1, &AUTO='ab', AUTO)\nread(r0, &AUTO=\"\"/2, AUTO)\n"
	seedingCalls = "pipe,read,write,getuid,socket$inet_tcp,listen,bind$inet,connect$inet,accept4,getpeername"
)

func ask(t *testing.T, method, url string, body io.Reader, headers ...string) (status int, answer string) {
	request, _ := http.NewRequestWithContext(t.Context(), method, url, body)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func candidate(text string) (io.Reader, string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "seed")
	_, _ = io.WriteString(file, text)
	form.Close()
	return &body, form.FormDataContentType()
}

func TestSeedsComeFromFilesAndTheAPI(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	workdir := t.TempDir()
	// With feedback off, only seeds add to the corpus.
	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--enable", seedingCalls+",mkdir", "--feedback", "off",
		"--json").start()
	p.awaitLog("fuzzing")
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.stderr.String())
	p.await("the API", func() bool { status, _ := ask(t, "GET", url+"/syscalls?json=1", nil); return status == 200 })
	// The seed "plain" has nothing new only once a generated program has made its call.
	p.await("getuid to have run", func() bool {
		_, rare := ask(t, "GET", url+"/api/v1/calls/rare", nil)
		return regexp.MustCompile(`"name":"getuid"[^}]*"succeeded":[1-9]`).MatchString(rare)
	})
	// No generated program has this name.
	deep := `mkdir(&AUTO='./a\x00', 0x1ff)` + "\n" + `mkdir(&AUTO='./a/../a/../a/../` + strings.Repeat("/", 3000) +
		`b/.\x00', 0x1ff)`
	for name, text := range map[string]string{
		"deep": deep, "copy": deep, "typo": "getuidd()", "disabled": "getpid()", "plain": "\ufeffgetuid()\r\n",
		"huge": strings.Repeat(" ", seed.MaxSize+1),
	} {
		_ = os.WriteFile(filepath.Join(workdir, intake.DirName, name), []byte(text), 0o644)
	}
	var verdicts []seed.Verdict
	p.await("verdicts", func() bool {
		longtail(t, "seed", "list", "--workdir", workdir, "--json").exits(0).decode(&verdicts)
		return len(verdicts) == 5
	})
	longtail(t, "seed", "list", "--workdir", workdir).exits(0, "did you mean getuid?", "getpid is disabled",
		"over the limit of 4 MiB", "nothing_new")

	form, formType := candidate("getuid()\ngetuid()")
	bad, badType := candidate("nope()")
	seeds := func(body string) io.Reader { return strings.NewReader(body) }
	for _, c := range []struct {
		method, path string
		body         io.Reader
		headers      []string
		status       int
		want         string
	}{
		{
			"POST", "/api/v1/seeds",
			seeds(`{"repair": true, "seeds": [{"text": "read(99)", "name": "<b>"}, {"text": "?"}]}`), nil, 200,
			`"result":"EBADF"}],"fixes":["line 1: read takes 3`,
		},
		{"POST", "/api/v1/seeds", seeds(`{"seeds": [{"text": "getuidd()"}]}`), nil, 200, `"repeated":true`},
		{"POST", "/api/v1/seeds", seeds(`{"programs": []}`), nil, 400, "the body must be"},
		{"POST", "/api/v1/seeds", seeds(`{"seeds": [` + strings.Repeat("{},", 1000) + `{}]}`), nil, 413, "1000 seeds"},
		{"POST", "/api/v1/seeds", seeds(`{"seeds": []}`), []string{"Origin", "http://elsewhere.example"}, 403, ""},
		{"POST", "/addcandidate", form, []string{"Content-Type", formType}, 200, ""},
		{"POST", "/addcandidate", bad, []string{"Content-Type", badType}, 400, "unknown call"},
		{"GET", "/syscalls?json=1", nil, nil, 200, `{"Name":"getuid","ID":`},
		{"GET", "/syscalls?json=1", nil, []string{"Host", "elsewhere.example"}, 403, "loopback"},
		{"GET", "/api/v1/calls/rare", nil, nil, 200, `"expected_gain"`},
		{"GET", "/openapi.json", nil, nil, 200, `"/addcandidate"`},
	} {
		if status, answer := ask(t, c.method, url+c.path, c.body, c.headers...); status != c.status ||
			!strings.Contains(answer, c.want) {
			t.Errorf("%s: %d %s", c.path, status, answer)
		}
	}
	if output, err := exec.Command("../../examples/generator.sh", url).CombinedOutput(); err != nil ||
		!strings.Contains(string(output), `"verdict"`) {
		t.Errorf("%v: %s", err, output)
	}
	_ = p.Process.Signal(os.Interrupt)
	var summary campaign.Summary
	p.exits(0).decode(&summary)
	if summary.Seeds[seed.Invalid] < 3 {
		t.Error(summary.Seeds)
	}
	longtail(t, "fuzz", "--workdir", workdir, "--http", "0.0.0.0:0").exits(1, "LONGTAIL_HTTP_TOKEN")
}

func TestAnImportedCorpusIsExplainedSplitAndDistilled(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	workdir, out := t.TempDir(), t.TempDir()
	longtail(t, "corpus", "import", "--workdir", workdir, filepath.Dir(writeFile(t, "p", pipeProgram))).exits(0)
	longtail(t, "corpus", "triage", "--accel", "tcg", "--workdir", workdir, "--enable", seedingCalls,
		filepath.Join(out, "split")).exits(0)
	files, _ := filepath.Glob(filepath.Join(out, "split", "*"))
	if !slices.ContainsFunc(files, func(file string) bool {
		text, _ := os.ReadFile(file)
		return string(text) == "getuid()\n"
	}) || len(files) < 3 {
		t.Error(files)
	}

	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--enable", seedingCalls, "--json")
	p.Env = append(p.Env, "LONGTAIL_HTTP_TOKEN=t")
	p.start().awaitLog("fuzzing")
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.stderr.String())
	if status, _ := ask(t, "GET", url+"/api/v1/summary", nil); status != 401 {
		t.Error(status)
	}
	p.await("listen to be covered", func() bool {
		_, answer := ask(t, "GET", url+"/coverprogs?jsonl=1", nil, "Authorization", "Bearer t")
		return strings.Contains(answer, `"func_name":"inet_listen"`) && strings.Contains(answer, `net/ipv4/af_inet.c"`)
	})
	_ = p.Process.Signal(os.Interrupt)
	var summary campaign.Summary
	p.exits(0).decode(&summary)
	if summary.Strategies["plan"].Execs == 0 {
		t.Error(summary.Strategies)
	}
	longtail(t, "calls", "--workdir", workdir, "--json").exits(0, `"name":"listen","state":"succeeded"`, `"inputs":`)
	longtail(t, "corpus", "search", "--workdir", workdir, "--names", "accept4").exits(0,
		"# socket$inet_tcp makes sock in it", "AF_INET")
	longtail(t, "corpus", "distill", "--workdir", workdir, "--best", "2", filepath.Join(out, "best.db")).exits(0,
		"2 programs")
	longtail(t, "corpus", "distill", "--workdir", workdir, "--calls", "listen", filepath.Join(out, "one")).exits(0,
		"1 programs")
	longtail(t, "prog", "minimize", "--accel", "tcg", "--workdir", workdir, "--keep", "new",
		writeFile(t, "p", "getuid()\numask(0)")).exits(0, "umask(0x0)")
}

func TestPlannedSeedsSucceedAndAreMeasured(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	workdir := t.TempDir()
	common := []string{"--accel", "tcg", "--workdir", workdir, "--enable", seedingCalls}
	longtail(t, slices.Concat([]string{"seed", "generate", "--calls", "listen,write,getpid"}, common)...).
		exits(0, "listen: succeeds", "write: succeeds", "getpid: it is not among the calls")
	var e evaluation
	longtail(t, slices.Concat([]string{
		"seed", "evaluate", "--json", filepath.Join(workdir, intake.DirName), writeFile(t, "bad", "nope()"),
	}, common)...).exits(0).decode(&e)
	if e.Seeds != 3 || e.Valid != 2 || e.Succeeded != 2 || e.Covered != 2 || e.ContextEffective == 0 || e.Gain == 0 {
		t.Errorf("%+v", e)
	}
}

func TestMinimizeKeepsASuccessOrACrash(t *testing.T) {
	t.Parallel()
	kernel := testenv.Kernel(t, true).Image
	const open = `r9 = openat$planted(AUTO, &AUTO='/dev/longtail_planted\x00', AUTO, AUTO)` + "\n"
	for keep, c := range map[string]struct{ text, want string }{
		"success:read": {pipeProgram, `["pipe","write","read"]`},
		"crash": {
			"getpid()\n" + open + "getuid()\nioctl$PLANTED_KEY(r9, AUTO, &AUTO={1, 2, 0x7a3f19c4d2e8b605})",
			`{0x0, 0x0, 0x7a3f19c4d2e8b605}`,
		},
	} {
		p := longtail(t, "prog", "minimize", "--accel", "tcg", "--kernel", kernel, "--json", "--keep", keep,
			writeFile(t, "p", c.text)).exits(0, c.want)
		if strings.Contains(p.stdout.String(), "getuid") {
			t.Error(p.stdout.String())
		}
	}
}

func TestProgRepair(t *testing.T) {
	lines := writeFile(t, "in", "\ufeff"+`{"target": "close", "text": "eventfd(0"}`+"\r\n\r\nnonsense\r\n")
	longtail(t, "prog", "repair", "--json", "--jsonl", lines).exits(1,
		`"valid":true,"text":"r0 = eventfd(0x0)\nclose(r0)\n"`, "in:3", "each line must be")
	longtail(t, "prog", "repair", "--target", "clos", lines).exits(2, "did you mean close?")
	longtail(t, "prog", "repair", "--jsonl", writeFile(t, "in", "\n")).exits(1, "it is empty")
	longtail(t, "prog", "repair", writeFile(t, "in", "getpid()\rgettid()\r")).exits(0, "getpid()\ngettid()\n")
}

func TestARealModelWritesSeeds(t *testing.T) {
	server, model := os.Getenv("LLAMA_SERVER"), os.Getenv("LLAMA_MODEL")
	if server == "" || model == "" {
		t.Skip("set LLAMA_SERVER to llama.cpp's llama-server, and LLAMA_MODEL to a small instruct model's .gguf")
	}
	testenv.Kernel(t, false)
	port, _ := vm.FreePort()
	url := fmt.Sprint("http://127.0.0.1:", port)
	// Its threads spin while they wait for each other, which takes for ever on a core shared with a guest.
	llama := exec.CommandContext(t.Context(), server, "-m", model, "--host", "127.0.0.1", "--port", fmt.Sprint(port),
		"-c", "8192", "-np", "1", "-t", "1")
	if err := llama.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = llama.Wait() })
	workdir := t.TempDir()
	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--enable", "getuid,socket$inet_tcp,accept4",
		"--seeding", "llm", "--llm-url", url+"/v1", "--llm-rate", "100000")
	p.await("the model", func() bool { status, _ := ask(t, "GET", url+"/health", nil); return status == 200 })
	p.start().awaitLog("the model wrote a seed")
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0)
	record, _ := os.ReadFile(filepath.Join(workdir, "llm.jsonl"))
	ran := 0
	for line := range bytes.Lines(record) {
		var e struct {
			Grammar bool
			Outcome struct{ Verdict seed.Verdict }
		}
		if json.Unmarshal(line, &e) == nil && e.Grammar && len(e.Outcome.Verdict.Calls) > 0 {
			ran++
		}
	}
	if ran == 0 {
		t.Errorf("no program was run:\n%s", record)
	}
}
