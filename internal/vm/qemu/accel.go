package qemu

import (
	"errors"
	"fmt"
	"os"
)

// Accel says how QEMU runs the guest's instructions.
type Accel string

// The choices of Accel.
const (
	Auto Accel = "auto"
	KVM  Accel = "kvm"
	TCG  Accel = "tcg"
)

// MarshalText implements encoding.TextMarshaler.
func (a Accel) MarshalText() ([]byte, error) { return []byte(a), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Accel) UnmarshalText(text []byte) error {
	*a = Accel(text)
	if *a != Auto && *a != KVM && *a != TCG {
		return errors.New("the choices are auto, kvm and tcg")
	}
	return nil
}

// Candidates returns the accelerators to try, best first. KVM can be open to a user and still
// fail to run a guest, as under some nested virtualisation, so Auto keeps emulation in reserve.
func (a Accel) Candidates() ([]Accel, error) {
	if a == TCG {
		return []Accel{TCG}, nil
	}
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	switch {
	case err != nil && a == KVM:
		return nil, fmt.Errorf("KVM is not available: %w; join the kvm group, or use --accel tcg", err)
	case err != nil:
		return []Accel{TCG}, nil
	}
	device.Close()
	if a == KVM {
		return []Accel{KVM}, nil
	}
	return []Accel{KVM, TCG}, nil
}
