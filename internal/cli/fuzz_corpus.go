package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/corpus/exchange"
)

// adoptCorpus lets a run in syz-manager's workdir carry on from its corpus, which is only read.
func (a *app) adoptCorpus(run *campaign.Campaign, workdir string) error {
	programs, err := exchange.Read(filepath.Join(workdir, exchange.FormatDB), exchange.FormatDB, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		a.log.Warn("only a part of syzkaller's corpus can be read", "error", err)
	}
	added, err := run.Import(textsOf(programs))
	if added > 0 {
		a.log.Info("imported syzkaller's corpus.db", "programs", added)
	}
	return err
}

// startFrom adds the programs of another workdir or corpus to a run's.
func (a *app) startFrom(run *campaign.Campaign, path string) error {
	if path == "" || sameDir(path, run.Workdir()) {
		return nil
	}
	texts, err := readKept(path)
	if err != nil {
		return fmt.Errorf("--corpus: %w", err)
	}
	added, err := run.Import(texts)
	a.log.Info("starting from a kept corpus", "programs", len(texts), "new", added)
	return err
}

func readKept(path string) ([]string, error) {
	if exists(filepath.Join(path, corpus.FileName)) {
		return readStore(path, (*corpus.Store).Texts)
	}
	located, format, err := exchange.Locate(path)
	switch {
	case err != nil:
		return nil, err
	case format == exchange.FormatJSON:
		return nil, errors.New("a corpus.json needs its descriptions; add it with 'longtail corpus import'")
	case format != exchange.FormatDir:
		path = located
	}
	programs, err := exchange.Read(path, format, nil)
	return textsOf(programs), err
}
