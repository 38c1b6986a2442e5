package pool

import (
	"fmt"
	"hash/fnv"
	"slices"

	"longtail/internal/prog"
)

// Setting names the kernel and the descriptions under which a program's signal holds.
func (p *Pool) Setting(calls []*prog.Syscall) string {
	hash := fnv.New64a()
	for _, call := range calls {
		fmt.Fprintln(hash, p.digests[call.Name])
	}
	return fmt.Sprintf("%s/%x", p.cfg.Kernel, hash.Sum64())
}

// Lacks reports whether no program is kept for one of the edges.
func (p *Pool) Lacks(edges []uint32) bool {
	return slices.ContainsFunc(edges, func(edge uint32) bool { return !p.kept.Has(edge) })
}
