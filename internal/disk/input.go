package disk

import (
	"errors"
	"fmt"
	"os"
)

// ReadInput returns the text of a file, or of standard input for "-".
func ReadInput(path string, limit int64) (string, error) {
	var text []byte
	var err error
	if path == "-" {
		text, err = ReadAll(os.Stdin, limit)
	} else {
		text, err = ReadFile(path, limit)
	}
	if errors.Is(err, ErrTooLarge) {
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return string(text), err
}
