package crash

import "cmp"

// UnprivilegedFile holds a crash's Unprivileged.
const UnprivilegedFile = "unprivileged"

// Whether a user without privileges can cause a crash. It is "" until that is known.
const (
	ByAnyUser       = "yes"
	InUserNamespace = "namespace"
	OnlyByRoot      = "no"
)

// ShownBy says what a crash in a sandbox proves. One that root caused proves nothing.
func ShownBy(sandbox string) string {
	return map[string]string{"setuid": ByAnyUser, "android": ByAnyUser, "namespace": InUserNamespace}[sandbox]
}

// ExplainUnprivileged words a crash's Unprivileged.
func ExplainUnprivileged(value string) string {
	return cmp.Or(map[string]string{
		ByAnyUser:       "yes, it showed for a user with no privileges",
		InUserNamespace: "yes, where users may make user namespaces: it showed in one",
		OnlyByRoot:      "not by this reproducer, which crashed neither for an ordinary user nor in a user namespace",
	}[value], "not known; 'longtail repro' finds out on the native executor")
}
