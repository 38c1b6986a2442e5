package syzlang

import "slices"

// maxInstanceName bounds the spelling of a template with its arguments.
const maxInstanceName = 8 << 10

// expandAliases replaces n by what it stands for until it names no alias.
func (c *compiler) expandAliases(n *node) *node {
	for count := 0; ; count++ {
		d := c.types[n.text]
		if n.kind != nodeName || d == nil || d.kind != declAlias {
			return n
		}
		if count > maxNesting {
			panic(d.errorf("", "type %s refers to itself", d.name))
		}
		args, optional := cutOpt(n.args)
		// As with built-in types, a call argument leaves out its base.
		if len(args) == len(d.params)-1 && d.params[len(args)] == "BASE" {
			args = append(slices.Clone(args), &node{pos: n.pos, text: "intptr"})
		}
		checkArity(d, n, args)
		body := *c.substitute(d.typ, d.params, args)
		if len(n.colon) > 0 {
			body.colon = n.colon
		}
		if _, already := cutOpt(body.args); optional && !already {
			body.args = append(slices.Clone(body.args), n.args[len(n.args)-1])
		}
		// A mistake in the use of a predefined alias is best shown where it is used.
		if d.file.name == PreludeFile {
			body.pos = n.pos
		}
		n = &body
	}
}

func cutOpt(args []*node) (rest []*node, optional bool) {
	if last := len(args) - 1; last >= 0 && args[last].is("opt") {
		return args[:last], true
	}
	return args, false
}

func checkArity(d *decl, use *node, args []*node) {
	if len(args) != len(d.params) {
		panic(use.errorf("it is declared at "+d.String(), "%s takes %d arguments, not %d", d.name,
			len(d.params), len(args)))
	}
}

// substitute returns n with each of the params replaced by its argument.
func (c *compiler) substitute(n *node, params []string, args []*node) *node {
	if len(params) == 0 {
		return n
	}
	c.spend(n.pos, 1)
	result := *n
	if i := slices.Index(params, n.text); i >= 0 && n.kind == nodeName {
		if n.bare() {
			return args[i]
		}
		result = *args[i]
	}
	if len(n.colon) > 0 {
		result.colon = c.substituteAll(n.colon, params, args)
	}
	if len(n.args) > 0 {
		result.args = c.substituteAll(n.args, params, args)
	}
	return &result
}

func (c *compiler) substituteAll(nodes []*node, params []string, args []*node) []*node {
	result := make([]*node, len(nodes))
	for i, n := range nodes {
		result[i] = c.substitute(n, params, args)
	}
	return result
}
