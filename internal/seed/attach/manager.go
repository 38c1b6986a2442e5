package attach

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"
	"time"

	"longtail/internal/corpus/exchange"
	"longtail/internal/diag"
)

// manager is syz-manager, as seen through the pages of its pkg/manager/http.go.
type manager struct {
	url string
}

const (
	pageTimeout = 2 * time.Minute
	// The corpus of a large instance is a few hundred MiB, and its list of calls a few.
	maxCorpusBytes, maxPageBytes = 1 << 30, 64 << 20
	refusalBytesShown            = 300
)

// refusal is an answer other than 200.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

// pageReader gets the content of a page as it arrives.
type pageReader func(io.ReadCloser) error

func (m manager) fetch(ctx context.Context, method, page, contentType string, body io.Reader, read pageReader) error {
	ctx, stop := context.WithTimeout(ctx, pageTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(m.url, "/")+page, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		start, _ := io.ReadAll(io.LimitReader(response.Body, refusalBytesShown))
		return &refusal{response.StatusCode, diag.Printable(string(start))}
	}
	return read(response.Body)
}

// A row has the call's name, perhaps with its ID, then Inputs and Total.
var callRow = regexp.MustCompile(`<td>([\w$]+)(?: \[\d+\])?</td>\s*<td><a [^>]*>\d+</a></td>\s*<td>(\d+)</td>`)

// covered says, for each enabled call, whether the corpus holds it. It is empty until the machine check is over.
func (m manager) covered(ctx context.Context) (map[string]bool, error) {
	var page []byte
	err := m.fetch(ctx, http.MethodGet, "/syscalls", "", nil, func(content io.ReadCloser) (err error) {
		page, err = io.ReadAll(http.MaxBytesReader(nil, content, maxPageBytes))
		return err
	})
	covered := map[string]bool{}
	for _, row := range callRow.FindAllSubmatch(page, -1) {
		covered[string(row[1])] = string(row[2]) != "0"
	}
	return covered, err
}

// corpus returns a copy of the programs. One that is being written is left out.
func (m manager) corpus(ctx context.Context) (texts []string, err error) {
	err = m.fetch(ctx, http.MethodGet, "/corpus.db", "", nil, func(content io.ReadCloser) error {
		page := http.MaxBytesReader(nil, content, maxCorpusBytes)
		texts, _ = exchange.ReadDB(page)
		// A failure to fetch it is not forgiven as its damage is. The reader keeps its error.
		_, err := io.Copy(io.Discard, page)
		return err
	})
	return texts, err
}

func (m manager) add(ctx context.Context, text string) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "seed")
	_, _ = io.WriteString(file, text)
	form.Close()
	ignore := func(io.ReadCloser) error { return nil }
	return m.fetch(ctx, http.MethodPost, "/addcandidate", form.FormDataContentType(), &body, ignore)
}
