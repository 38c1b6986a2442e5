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
	// The corpus of a large instance is a few hundred MiB.
	maxPageBytes = 1 << 30
)

// refusal is an answer other than 200.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

func (m manager) fetch(ctx context.Context, method, page, contentType string, body io.Reader) ([]byte, error) {
	ctx, stop := context.WithTimeout(ctx, pageTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(m.url, "/")+page, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPageBytes))
	if err == nil && response.StatusCode != http.StatusOK {
		err = &refusal{response.StatusCode, diag.Printable(fmt.Sprintf("%.300s", content))}
	}
	return content, err
}

// A row has the call's name, perhaps with its ID, then Inputs and Total.
var callRow = regexp.MustCompile(`<td>([\w$]+)(?: \[\d+\])?</td>\s*<td><a [^>]*>\d+</a></td>\s*<td>(\d+)</td>`)

// covered says, for each enabled call, whether the corpus holds it. It is empty until the machine check is over.
func (m manager) covered(ctx context.Context) (map[string]bool, error) {
	page, err := m.fetch(ctx, http.MethodGet, "/syscalls", "", nil)
	covered := map[string]bool{}
	for _, row := range callRow.FindAllSubmatch(page, -1) {
		covered[string(row[1])] = string(row[2]) != "0"
	}
	return covered, err
}

// corpus returns a copy of the programs. One that is being written is left out.
func (m manager) corpus(ctx context.Context) ([]string, error) {
	page, err := m.fetch(ctx, http.MethodGet, "/corpus.db", "", nil)
	texts, _ := exchange.ReadDB(bytes.NewReader(page))
	return texts, err
}

func (m manager) add(ctx context.Context, text string) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "seed")
	_, _ = io.WriteString(file, text)
	form.Close()
	_, err := m.fetch(ctx, http.MethodPost, "/addcandidate", form.FormDataContentType(), &body)
	return err
}
