// Command longtail is a coverage-guided fuzzer for the Linux kernel.
package main

import (
	"os"

	"longtail/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
