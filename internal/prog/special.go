package prog

import "time"

// syzkaller's descriptions leave some values to its Go code, and hold only placeholders for them.
// These are longtail's generators for those, by the names of their structs. USB's are in usb.go.
var specialStructs = map[string]func(*builder, *Arg){
	"timespec":          func(b *builder, a *Arg) { b.setTime(a, time.Nanosecond) },
	"timeval":           func(b *builder, a *Arg) { b.setTime(a, time.Microsecond) },
	"sockaddr_alg":      (*builder).setAlgorithmAddress,
	"alg_name":          func(b *builder, a *Arg) { b.setAlgorithm(a, pick(b.rnd, algorithmKinds)) },
	"alg_aead_name":     func(b *builder, a *Arg) { b.setAlgorithm(a, "aead") },
	"alg_hash_name":     func(b *builder, a *Arg) { b.setAlgorithm(a, "hash") },
	"alg_skcipher_name": func(b *builder, a *Arg) { b.setAlgorithm(a, "skcipher") },
}

// setTime gives a time that is mostly past or a few milliseconds away, so that a call waits and its timer fires
// while the program lasts. If an earlier call has read the clock, it may be that far from then.
func (b *builder) setTime(a *Arg, unit time.Duration) {
	if len(a.Inner) != 2 || a.Dir == DirOut {
		return
	}
	seconds, fraction := a.Inner[0], a.Inner[1]
	if _, isResource := seconds.Type.(*ResourceType); !isResource {
		return
	}
	wait := uint64(pick(b.rnd, []time.Duration{0, 1, 5, 20}) * time.Millisecond / unit)
	*seconds = Arg{Type: seconds.Type, Dir: seconds.Dir}
	*fraction = Arg{Type: fraction.Type, Dir: fraction.Dir, Val: wait}
	switch now, nanoseconds := b.existing("time_sec"), b.existing("time_nsec"); {
	case b.wild(8):
		// The year 2033 fits 32 bits.
		seconds.Val = 2e9
	case now != nil && nanoseconds != nil && b.oneIn(2):
		seconds.Source = now
		fraction.Source = nanoseconds
		fraction.Aux = uint64(unit)
	}
}
