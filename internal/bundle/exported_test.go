package bundle

import (
	"testing"

	"longtail/internal/prog"
)

// fieldsOf reads a bundle with one struct.
func fieldsOf(t *testing.T, names, fields string) []prog.Field {
	t.Helper()
	target, _, err := Read([]byte(`{"format_version": 1, "source": {"os": "linux", "arch": "amd64"}, "syscalls": [
		{"name": "close", "arg_names": ["p"], "args": [{"Ptr": {"dir": "In", "inner":
		{"Struct": {"packed": true, "field_names": [`+names+`], "fields": [`+fields+`]}}}}]}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return target.Syscall("close").Args[0].Type.(*prog.PtrType).Elem.(*prog.StructType).Fields
}

func TestWidePaddingMayHaveAnySize(t *testing.T) {
	fields := fieldsOf(t, `"a", "", "b"`, `{"Const": {"size": 2}},
		{"Struct": {"packed": true, "size": 14, "field_names": ["x", "y"], "fields": [
			{"Const": {"size": 8, "values": [0]}}, {"Const": {"size": 6, "values": [0]}}]}},
		{"Const": {"size": 4}}`)
	if len(fields) != 2 || fields[1].Offset != 16 {
		t.Error(fields)
	}
}

func TestARunOfBitfieldsGoesOnPastAVoid(t *testing.T) {
	fields := fieldsOf(t, `"a", "b", "c", "d"`, `{"Const": {"size": 0, "bitfield_bits": 12}}, "Void",
		{"Const": {"size": 4, "bitfield_bits": 8}}, {"Const": {"size": 4}}`)
	if fields[0].Type.Common().Size != 4 || fields[3].Offset != 4 {
		t.Error(fields)
	}
}
