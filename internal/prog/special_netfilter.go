package prog

import (
	"slices"
	"strings"
)

// linkTables fills in where the chains of an iptables, arptables or ebtables table lie among its rules, which
// syzkaller's descriptions leave at 0. Pointers must have been placed.
func (p *Prog) linkTables() {
	for _, c := range p.Calls {
		if c.Meta.CallName != "setsockopt" || !strings.Contains(c.Meta.Name, "_SO_SET_") {
			continue
		}
		c.eachArg(func(a *Arg) {
			switch name := a.Type.Common().Name; {
			case strings.HasPrefix(name, "ebt_replace_t["):
				p.linkBridgeTable(a, c.Args[len(c.Args)-1])
			case isTable(name) && len(rulesOf(a)) > 0:
				linkTable(a)
			}
		})
	}
}

func isTable(name string) bool {
	return strings.HasPrefix(name, "ipt_replace_t[") || strings.HasPrefix(name, "ip6t_replace_t[") ||
		name == "arpt_replace"
}

func rulesOf(table *Arg) []*Arg {
	if all := table.field("entries"); all != nil && all.field("entries") != nil {
		return all.field("entries").Inner
	}
	return nil
}

// addPolicies makes all but one of a table's rules into policies. The kernel wants each hook's chain to end in
// one of its own, and the descriptions have room for a rule a hook and a last policy. See xt_check_table_hooks.
func (b *builder) addPolicies(table *Arg) {
	const accept = 0xfffffffe
	rules := rulesOf(table)
	kept := b.rnd.IntN(max(len(rules), 1))
	for i, rule := range rules {
		if i == kept {
			continue
		}
		*rule = *b.target.defaultArg(rule.Type, rule.Dir)
		rule.each(func(a *Arg) {
			if option := optionLeadingTo(a.Type, "uncond", "STANDARD"); option >= 0 {
				a.choose(option, b.target.defaultArg)
			}
			if verdict := verdictOf(a); verdict != nil {
				verdict.Val = accept
			}
		})
	}
}

// optionLeadingTo returns the option of a union that has one of some names, or is a union that has one, or else -1.
func optionLeadingTo(typ Type, names ...string) int {
	union, ok := typ.(*UnionType)
	if !ok {
		return -1
	}
	return slices.IndexFunc(union.Fields, func(f Field) bool {
		return slices.Contains(names, f.Name) || optionLeadingTo(f.Type, names...) >= 0
	})
}

// verdictOf returns nil unless a is the standard target.
func verdictOf(a *Arg) *Arg {
	if strings.HasPrefix(a.Type.Common().Name, `xt_target_t[""`) {
		return a.field("data")
	}
	return nil
}

// linkTable gives the longest rule, which is no policy, to the chain of the policy after it.
func linkTable(table *Arg) {
	const unusedHook = 0xffffffff
	rules, starts, longest := rulesOf(table), []uint64{0}, 0
	for i, rule := range rules {
		starts = append(starts, starts[i]+rule.Size())
		if rule.Size() > rules[longest].Size() {
			longest = i
		}
	}
	entries, policies := slices.Clone(starts), slices.Delete(slices.Clone(starts), longest, longest+1)
	entries = slices.Delete(entries, longest+1, longest+2)
	for i, f := range table.Type.(*StructType).Fields {
		switch value := &table.Inner[i].Val; {
		case uint32(*value) == unusedHook:
		case strings.HasPrefix(f.Name, "hook_") && len(entries) > 0:
			*value, entries = entries[0], entries[1:]
		case strings.HasPrefix(f.Name, "underflow_") && len(policies) > 0:
			*value, policies = policies[0], policies[1:]
		}
	}
	// A verdict that is not negative is a jump, which must be to a rule and make no loop.
	for i, rule := range rules {
		rule.each(func(a *Arg) {
			if verdict := verdictOf(a); verdict != nil && int32(verdict.Val) >= 0 {
				verdict.Val = starts[i+1]
			}
		})
	}
}

// linkBridgeTable points each hook at a chain, and counts the rules. The option's length covers the chains too.
// See ebt_verify_pointers and do_replace in net/bridge/netfilter/ebtables.c.
func (p *Prog) linkBridgeTable(table, length *Arg) {
	pointer, hooks, valid, total := table.field("entries"), table.field("hook_entry"), table.field("valid_hooks"),
		table.field("nentries")
	if slices.Contains([]*Arg{pointer, hooks, valid, total}, nil) || len(pointer.Inner) == 0 {
		return
	}
	var starts []uint64
	address := p.Target.DataOffset + pointer.Val
	total.Val = 0
	for _, chain := range pointer.Inner[0].Inner {
		rules, before := chain.field("entries"), chain.field("counter_offset")
		if rules == nil || before == nil {
			return
		}
		starts = append(starts, address)
		address += chain.Size()
		before.Val = total.Val
		total.Val += uint64(len(rules.Inner))
	}
	for i, hook := range hooks.Inner {
		hook.Val = 0
		if valid.Val>>i&1 != 0 && len(starts) > 0 {
			hook.Val = starts[0]
			starts = starts[1:]
		}
	}
	length.Val = table.Size() + pointer.Inner[0].Size()
}
