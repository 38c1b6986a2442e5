package main

import (
	"bufio"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"longtail/internal/kernel"
)

const (
	interval  = 40 * time.Millisecond
	maxFrames = 64
)

var (
	registers = regexp.MustCompile(`(?s)RBP=([0-9a-f]{16}).*RIP=([0-9a-f]{16})`)
	words     = regexp.MustCompile(`: 0x([0-9a-f]{16}) 0x([0-9a-f]{16})`)
)

// sample returns stacks of function names, innermost first. Each new guest listens on the socket anew.
func sample(socket string, end time.Time, symbols *kernel.Symbols) (stacks [][]string) {
	for ; time.Now().Before(end); time.Sleep(time.Second) {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			continue
		}
		m := monitor{conn, bufio.NewReader(conn)}
		for ok := m.answer() != ""; ok && time.Now().Before(end); time.Sleep(interval) {
			stack := m.stack(symbols)
			ok = stack != nil
			if ok {
				stacks = append(stacks, stack)
			}
		}
		conn.Close()
	}
	return stacks
}

type monitor struct {
	conn   net.Conn
	output *bufio.Reader
}

// answer returns "" once QEMU has gone.
func (m monitor) answer() (text string) {
	for !strings.HasSuffix(text, "(qemu)") {
		more, err := m.output.ReadString(')')
		if err != nil {
			return ""
		}
		text += more
	}
	return text
}

func (m monitor) ask(command string) string {
	fmt.Fprintln(m.conn, command)
	return m.answer()
}

func (m monitor) stack(symbols *kernel.Symbols) []string {
	number := func(hex string) uint64 {
		value, _ := strconv.ParseUint(hex, 16, 64)
		return value
	}
	if !strings.Contains(m.ask("info status"), "running") {
		return nil
	}
	m.ask("stop")
	defer m.ask("cont")
	var stack []string
	found := registers.FindStringSubmatch(m.ask("info registers"))
	for found != nil && len(stack) < maxFrames {
		stack = append(stack, symbols.FunctionAt(number(found[2])+1))
		frame := number(found[1])
		// The way ends in user space, or at an interrupt, whose frame pointer has its lowest bit set.
		if frame>>63 == 0 || frame&1 != 0 {
			break
		}
		found = words.FindStringSubmatch(m.ask(fmt.Sprintf("x/2gx %#x", frame)))
	}
	return stack
}
