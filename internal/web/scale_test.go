package web

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/stats"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

// fillWorkdir makes up a workdir of 8,000 calls and 200,000 generated programs, which has reached every second block.
func fillWorkdir(b *testing.B, workdir string) error {
	image, target, rnd := testenv.Kernel(b, false).Image, testenv.Builtin(b).Target, rand.New(rand.NewPCG(1, 0))
	store, storeErr := corpus.Open(workdir)
	var guest guests.Config
	guest.Kernel = image
	code, codeErr := guest.ReadCode()
	identity, err := guests.KernelIdentity(image, exec.Features{Coverage: true})
	err = errors.Join(err, storeErr, codeErr)
	if err != nil {
		return err
	}
	defer store.Close()
	generator, _ := prog.NewGenerator(target,
		slices.DeleteFunc(slices.Clone(target.Syscalls), func(c *prog.Syscall) bool { return c.Attrs.Disabled }), nil)
	texts, calls, keys := map[string]bool{}, map[string]stats.Call{}, []uint32{}
	var programs []string
	for len(programs) < 200000 {
		if text := generator.Generate(rnd, nil, 4).Text(); !texts[text] {
			texts[text] = true
			programs = append(programs, text)
		}
	}
	_, err = store.Import(programs)
	for i := 0; i < len(code.Blocks); i += 2 {
		keys = append(keys, code.Blocks[i].Key)
	}
	for i, blocks := range slices.Collect(slices.Chunk(slices.Repeat(keys, 3), 10)) {
		err = errors.Join(err, store.Add(identity, corpus.Record{Text: programs[i], Blocks: blocks}))
	}
	for i := range 8000 {
		calls[fmt.Sprint("ioctl$N", i)] = stats.Call{
			Execs: 1000, Succeeded: int64(i % 3), Errnos: map[string]int64{"EINVAL": 900, "EBADF": 98},
		}
	}
	return errors.Join(err, store.Save("stats", fuzz.Saved{Calls: calls}), store.Save("blocks/"+identity, keys),
		store.Save("kernel", map[string]string{"identity": identity, "image": image}),
		store.Save("status", map[string]any{"updated": "2026-01-01T00:00:00Z", "corpus": len(programs)}))
}

func BenchmarkPagesOfALargeWorkdir(b *testing.B) {
	workdir := b.TempDir()
	if err := fillWorkdir(b, workdir); err != nil {
		b.Fatal(err)
	}
	view, err := campaign.OpenView(workdir, campaign.KernelChoice{})
	if err != nil {
		b.Fatal(err)
	}
	server, err := Listen(":0", "", view)
	if err != nil {
		b.Fatal(err)
	}
	defer server.Close()
	for i, path := range []string{
		"/coverage/", "/", "/calls", "/corpus", "/corpus?q=accept4", "/corpus?q=in+no+program+at+all_", "/coverage/",
		"/coverage/net/ipv4/tcp_input.c?line=4000",
	} {
		b.Run(fmt.Sprint(i, path), func(b *testing.B) {
			for b.Loop() {
				response, err := http.Get(server.URL + path)
				if err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(err, response)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}
}
