package prog

import "slices"

// choiceKey names a type that offers a choice, of which few may exist in a given guest: its devices'
// names, say. It is nil for other types.
func choiceKey(typ Type) any {
	switch t := typ.(type) {
	case *BufferType:
		if len(t.Values) > 1 && t.Source != "" {
			return [2]any{t.Source, t.Size}
		}
	case *UnionType:
		return t
	}
	return nil
}

// Worked notes the choices that a call has succeeded with, for plausible arguments to repeat.
func (g *Generator) Worked(c *Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.eachArg(func(a *Arg) {
		same := func(other Arg) bool { return other.Val == a.Val && other.Data == a.Data }
		if key := choiceKey(a.Type); key != nil && a.Dir != DirOut && !slices.ContainsFunc(g.worked[key], same) {
			g.worked[key] = append(g.worked[key], Arg{Val: a.Val, Data: a.Data})
		}
	})
}

// proven mostly returns a choice that has worked, if the builder is tame and there is one.
func (b *builder) proven(typ Type) (Arg, bool) {
	if !b.tame || b.oneIn(4) {
		return Arg{}, false
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if choices := b.worked[choiceKey(typ)]; len(choices) > 0 {
		return pick(b.rnd, choices), true
	}
	return Arg{}, false
}
