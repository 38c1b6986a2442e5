package pool

import (
	"crypto/sha1"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// The key is followed by the kernel's identity.
const digestsKey = "digests/"

// Load takes in what earlier runs have stored, and shows visit each program that can be run. One that does
// not fit today's descriptions or kernel stays in the store: it may fit tomorrow's.
// The pool can be read meanwhile, and changes wait.
func (p *Pool) Load(visit func(corpus.Record, []*prog.Syscall)) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if err := p.forgetChanged(); err != nil {
		return err
	}
	return p.cfg.Store.EachRecord(p.cfg.Kernel, func(record corpus.Record) {
		calls := p.cfg.Target.CallsIn(record.Text)
		p.covering.add(record.Blocks)
		p.setStored(sha1.Sum([]byte(record.Text)), calls, true)
		if !p.CanMake(calls) || len(record.Signals) == 0 && !p.parses(record.Text) {
			p.mu.Lock()
			p.counts.Unusable++
			p.mu.Unlock()
			return
		}
		for _, signal := range record.Signals {
			if signal.Call >= 0 && signal.Call < len(calls) && len(signal.Edges) > 0 {
				e := NewEntry(p.cfg.Target, record.Text, calls, signal)
				e.Origin = Loaded
				p.add(e)
			}
		}
		visit(record, calls)
	})
}

func (p *Pool) parses(text string) bool {
	parsed, _ := p.cfg.Target.Parse(text, prog.Lenient)
	return parsed != nil
}

// forgetChanged takes the signal from the records that make a call whose description has changed.
func (p *Pool) forgetChanged() error {
	store, key := p.cfg.Store, digestsKey+p.cfg.Kernel
	digests := map[string]uint64{}
	if err := store.Load(key, &digests); err != nil {
		return err
	}
	changed := map[*prog.Syscall]bool{}
	for name, digest := range p.digests {
		if before, known := digests[name]; known && before != digest {
			changed[p.cfg.Target.Syscall(name)] = true
		}
		digests[name] = digest
	}
	if len(changed) > 0 {
		if err := p.forgetUsers(changed); err != nil {
			return err
		}
	}
	return store.Save(key, digests)
}

func (p *Pool) forgetUsers(calls map[*prog.Syscall]bool) error {
	isAmong := func(call *prog.Syscall) bool { return calls[call] }
	var hashes []string
	err := p.cfg.Store.EachRecord(p.cfg.Kernel, func(r corpus.Record) {
		if len(r.Signals) > 0 && slices.ContainsFunc(p.cfg.Target.CallsIn(r.Text), isAmong) {
			hashes = append(hashes, corpus.Hash(r.Text))
		}
	})
	if err != nil {
		return err
	}
	return p.cfg.Store.Forget(p.cfg.Kernel, hashes)
}
