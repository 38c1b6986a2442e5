package prog

// squashedArray is the type of a pointee that syzkaller has flattened to bytes and resources,
// written =ANY=[...]. longtail reads, runs and mutates such values but makes none.
var squashedArray = func() Type {
	common := func(name string) TypeCommon { return TypeCommon{Name: name, Align: 1, Varlen: true} }
	union := &UnionType{
		TypeCommon: common("ANYUNION"),
		Fields:     []Field{{Name: "ANYBLOB", Type: &BufferType{TypeCommon: common("array")}}},
	}
	for _, piece := range []struct {
		name   string
		size   uint64
		format Format
	}{
		{"ANYRES8", 1, FormatNative}, {"ANYRES16", 2, FormatNative}, {"ANYRES32", 4, FormatNative},
		{"ANYRES64", 8, FormatNative},
		{"ANYRESDEC", 20, FormatDecimal}, {"ANYRESHEX", 18, FormatHex}, {"ANYRESOCT", 23, FormatOctal},
	} {
		t := &ResourceType{Resource: anyResource}
		t.TypeCommon = TypeCommon{Name: piece.name, Size: piece.size, Align: 1}
		t.Format = piece.format
		union.Fields = append(union.Fields, Field{Name: piece.name, Type: t, HasDir: piece.format != FormatNative})
	}
	return &ArrayType{TypeCommon: common("array"), Elem: union}
}()

// anyResource stands for a resource of any kind in squashed memory.
var anyResource = &Resource{Name: "ANYRES", Lineage: []string{"ANYRES"}, Values: []uint64{^uint64(0), 0}}
