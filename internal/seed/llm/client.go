// Package llm has a language model write seeds. Whatever the model says is untrusted text.
package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"longtail/internal/diag"
	"longtail/internal/disk"
)

// Config names an endpoint and the limits on its use.
type Config struct {
	URL, Model, Key string
	TokenCap        int64
	// Interval is the least time between two requests, and Timeout the most for one.
	Interval, Timeout time.Duration
	Grammar           bool
	Examples          int
	// Record is the file that gets a line of JSON for each request.
	Record string
}

// Client talks to one endpoint, one request at a time.
type Client struct {
	cfg   Config
	http  *retryablehttp.Client
	pace  *rate.Limiter
	spent int64
}

// A program is a few hundred tokens. A longer answer is a model repeating itself.
const maxAnswerTokens = 768

// ErrFinal marks an error that asking again will not mend.
var ErrFinal = errors.New("the model cannot be used")

// New returns a client.
func New(cfg Config) *Client {
	return &Client{cfg: cfg, http: newHTTPClient(cfg.Timeout), pace: rate.NewLimiter(rate.Every(cfg.Interval), 1)}
}

// message is one turn of a conversation.
type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// exchange is one request and all that came of it, as it is recorded.
type exchange struct {
	Time     time.Time `json:"time"`
	Seconds  float64   `json:"seconds"`
	Call     string    `json:"call"`
	Messages []message `json:"messages"`
	Grammar  bool      `json:"grammar"`

	Answer    string `json:"answer"`
	Truncated bool   `json:"truncated"`
	Tokens    int64  `json:"tokens"`
	Error     string `json:"error,omitempty"`

	Attempt *Attempt `json:"outcome,omitempty"`
}

// ask fills in an exchange's answer. With an error, it has recorded the exchange.
func (c *Client) ask(ctx context.Context, e *exchange, grammar string) error {
	// Three bytes make about a token of this text.
	var prompt int64
	for _, m := range e.Messages {
		prompt += int64(len(m.Content)) / 3
	}
	if c.spent+prompt+maxAnswerTokens > c.cfg.TokenCap {
		return fmt.Errorf("%w: %d tokens are spent, and another request could pass the cap of %d; see --llm-tokens",
			ErrFinal, c.spent, c.cfg.TokenCap)
	}
	if err := c.pace.Wait(ctx); err != nil {
		return err
	}
	e.Time = time.Now()
	e.Grammar = c.cfg.Grammar && grammar != ""
	if !e.Grammar {
		grammar = ""
	}
	answer, err := c.complete(ctx, chatRequest{c.cfg.Model, e.Messages, maxAnswerTokens, grammar})
	e.Seconds = time.Since(e.Time).Seconds()
	if err != nil {
		return c.failed(ctx, e, err)
	}
	choice := answer.Choices[0]
	e.Answer = c.redact(choice.Message.Content)
	e.Truncated = choice.FinishReason == "length"
	e.Tokens = answer.Usage.TotalTokens
	if e.Tokens <= 0 {
		e.Tokens = prompt + int64(len(e.Answer))/3
	}
	c.spent += min(e.Tokens, c.cfg.TokenCap)
	return nil
}

func (c *Client) failed(ctx context.Context, e *exchange, cause error) error {
	e.Error = diag.Printable(fmt.Sprintf("%.500s", c.redact(cause.Error())))
	if err := c.record(e); err != nil {
		return err
	}
	refusal, isRefusal := errors.AsType[*statusError](cause)
	switch {
	case !isRefusal:
	case e.Grammar && (refusal.code == http.StatusBadRequest || refusal.code == http.StatusUnprocessableEntity):
		// The field is llama.cpp's, and some servers refuse what they do not know.
		c.cfg.Grammar = false
		e.Error = ""
		return c.ask(ctx, e, "")
	case refusal.code == http.StatusUnauthorized || refusal.code == http.StatusForbidden ||
		refusal.code == http.StatusNotFound:
		return fmt.Errorf("%w: %s; check --llm-url, --llm-model and the key", ErrFinal, e.Error)
	}
	return errors.New(e.Error)
}

// Some servers quote a wrong key back.
func (c *Client) redact(text string) string {
	if c.cfg.Key == "" {
		return text
	}
	return strings.ReplaceAll(text, c.cfg.Key, "[key]")
}

// At this size a record takes the place of the one before it, and a new one begins.
const maxRecordBytes = 64 << 20

func (c *Client) record(e *exchange) error {
	if info, err := os.Stat(c.cfg.Record); err == nil && info.Size() >= maxRecordBytes {
		_ = os.Rename(c.cfg.Record, c.cfg.Record+".1")
	}
	line, err := json.Marshal(e)
	if err == nil {
		err = disk.Append(c.cfg.Record, append(line, '\n'))
	}
	// A full disk pauses the run, and must not end the asking for good.
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: its requests cannot be recorded: %w", ErrFinal, err)
	}
	return nil
}
