package pool

import (
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// The key is followed by the kernel's identity.
const digestsKey = "digests/"

// Load takes in what earlier runs have stored, and shows visit each program that can be run. One that does
// not fit today's descriptions or kernel stays in the store: it may fit tomorrow's.
func (p *Pool) Load(visit func(corpus.Record, []*prog.Syscall)) error {
	records, err := p.cfg.Store.Records(p.cfg.Kernel)
	if err != nil {
		return err
	}
	if err := p.forgetChanged(records); err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	for _, record := range records {
		calls := p.cfg.Target.CallsIn(record.Text)
		p.covering.add(record.Blocks)
		p.setStored(record.Text, calls, true)
		if !p.CanMake(calls) || len(record.Signals) == 0 && !p.parses(record.Text) {
			p.mu.Lock()
			p.counts.Unusable++
			p.mu.Unlock()
			continue
		}
		for _, signal := range record.Signals {
			if signal.Call >= 0 && signal.Call < len(calls) && len(signal.Edges) > 0 {
				e := NewEntry(p.cfg.Target, record.Text, calls, signal)
				e.Origin = Loaded
				p.add(e)
			}
		}
		visit(record, calls)
	}
	return nil
}

func (p *Pool) parses(text string) bool {
	parsed, _ := p.cfg.Target.Parse(text, prog.Lenient)
	return parsed != nil
}

// forgetChanged takes the signal from the records that make a call whose description has changed.
func (p *Pool) forgetChanged(records []corpus.Record) error {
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
	isChanged := func(call *prog.Syscall) bool { return changed[call] }
	var hashes []string
	for i := 0; i < len(records) && len(changed) > 0; i++ {
		r := &records[i]
		if len(r.Signals) > 0 && slices.ContainsFunc(p.cfg.Target.CallsIn(r.Text), isChanged) {
			hashes = append(hashes, corpus.Hash(r.Text))
			*r = corpus.Record{Text: r.Text}
		}
	}
	if err := store.Forget(p.cfg.Kernel, hashes); err != nil {
		return err
	}
	return store.Save(key, digests)
}
