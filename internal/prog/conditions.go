package prog

// eval computes a condition. It fails when a value is out of reach, as in squashed memory.
func (e *Expr) eval(at place) (uint64, bool) {
	switch e.Op {
	case ExprConst:
		return e.Value, true
	case ExprField:
		target, ok := at.resolve(e.Path)
		if !ok || target.arg == nil {
			return 0, false
		}
		return target.arg.Val, true
	}
	left, leftOK := e.Left.eval(at)
	right, rightOK := e.Right.eval(at)
	var result uint64
	switch {
	case e.Op == ExprAnd:
		result = left & right
	case e.Op == ExprEqual && left == right, e.Op == ExprNotEqual && left != right, e.Op == ExprOr && left|right != 0:
		result = 1
	}
	return result, leftOK && rightOK
}

// allows reports whether the union at this place may take an option.
func (t *UnionType) allows(option int, union *Arg, at place) bool {
	cond, wantTrue := t.Fields[option].Cond, true
	if t.Conditional && cond == nil {
		cond = t.Fields[0].Cond
		wantTrue = false
	}
	if cond == nil {
		return true
	}
	at.parents = append(at.parents, union)
	value, known := cond.eval(at)
	return !known || (value != 0) == wantTrue
}

// A condition may read a field inside another conditional one, so settling takes some rounds.
const maxConditionRounds = 8

// settleConditions switches each union whose condition fails to an option that holds.
func (t *Target) settleConditions(c *Call, build func(Type, Dir) *Arg) (changed bool) {
	if !t.usage(c.Meta).conditions {
		return false
	}
	for range maxConditionRounds {
		stale := false
		c.walk(func(a *Arg, at place) {
			union, ok := a.Type.(*UnionType)
			if !ok || union.allows(int(a.Val), a, at) {
				return
			}
			for option := range union.Fields {
				if union.allows(option, a, at) {
					a.choose(option, build)
					break
				}
			}
			stale = true
			if at.pointer != nil {
				at.pointer.unplaced = true
			}
		})
		if !stale {
			break
		}
		changed = true
	}
	return changed
}

// mend makes a new or changed call valid and safe. Conditions may read lengths, and lengths may
// measure conditional fields, so the two are settled in turn.
func (t *Target) mend(c *Call, build func(Type, Dir) *Arg) {
	t.defuse(c)
	for round := 0; t.settleConditions(c, build) && round < maxConditionRounds; round++ {
		c.assignLengths(nil)
	}
}
