// Package llm has a language model write seeds. Whatever the model says is untrusted text.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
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
	cfg     Config
	http    *retryablehttp.Client
	pace    *rate.Limiter
	spent   int64
	dialect dialect
}

// ErrFinal marks an error that asking again will not mend.
var ErrFinal = errors.New("the model cannot be used")

// New returns a client.
func New(cfg Config) *Client {
	return &Client{
		cfg: cfg, http: newHTTPClient(cfg.Timeout), pace: rate.NewLimiter(rate.Every(cfg.Interval), 1),
		dialect: dialect{answerTokens: firstAnswerTokens},
	}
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

	// allTokens includes those of the requests before it that gave no answer.
	allTokens int64
}

// ask fills in an exchange's answer. Each request that gives none has been recorded.
func (c *Client) ask(ctx context.Context, e *exchange, grammar string) error {
	if !c.cfg.Grammar || grammar != "" && !c.dialect.takesGrammar() {
		grammar = ""
	}
	wasRefused := false
	for {
		answer, err := c.send(ctx, e, grammar)
		switch {
		case errors.Is(err, ErrFinal) || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case err == nil && !c.dialect.makeRoomToThink(answer):
			if wasRefused {
				c.dialect.grammarRefusals++
			} else if grammar != "" {
				c.dialect.grammarRefusals = 0
			}
			return nil
		}
		if err := c.record(e); err != nil {
			return err
		}
		switch {
		case err == nil, isBadRequest(err) && c.dialect.renameLimit(err):
		case isBadRequest(err) && grammar != "":
			grammar = ""
			wasRefused = true
		default:
			return explain(err, e.Error)
		}
	}
}

// Three bytes make about a token of this text.
const bytesPerToken = 3

// send makes one request.
func (c *Client) send(ctx context.Context, e *exchange, grammar string) (answer chatAnswer, err error) {
	var prompt int64
	for _, m := range e.Messages {
		prompt += int64(len(m.Content)) / bytesPerToken
	}
	if c.spent+prompt+int64(c.dialect.answerTokens) > c.cfg.TokenCap {
		return answer, fmt.Errorf(
			"%w: %d tokens are spent, and another request could pass the cap of %d; see --llm-tokens",
			ErrFinal, c.spent, c.cfg.TokenCap)
	}
	if err := c.pace.Wait(ctx); err != nil {
		return answer, err
	}
	*e = exchange{Time: time.Now(), Call: e.Call, Messages: e.Messages, Grammar: grammar != "", allTokens: e.allTokens}
	answer, err = c.complete(ctx, c.dialect.request(c.cfg.Model, e.Messages, grammar))
	e.Seconds = time.Since(e.Time).Seconds()
	if err != nil {
		e.Error = diag.Printable(fmt.Sprintf("%.500s", c.redact(err.Error())))
		return answer, err
	}
	e.Answer = c.redact(answer.text())
	// A grammar holds from the first token, so where a chat template opens the thinking, the program lands there.
	if e.Answer == "" && e.Grammar && !answer.isCutOff() {
		e.Answer = c.redact(answer.thinking())
	}
	e.Truncated = answer.isCutOff()
	e.Tokens = min(answer.Usage.TotalTokens, c.cfg.TokenCap)
	if e.Tokens <= 0 {
		e.Tokens = prompt + int64(len(answer.Choices[0].Message.Content)+len(answer.thinking()))/bytesPerToken
	}
	e.allTokens += e.Tokens
	c.spent += e.Tokens
	return answer, nil
}

// explain takes an error's text as it may be shown.
func explain(cause error, text string) error {
	final := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	if refusal, ok := errors.AsType[*statusError](cause); ok && slices.Contains(final, refusal.code) {
		return fmt.Errorf("%w: %s; check --llm-url, --llm-model and the key", ErrFinal, text)
	}
	return errors.New(text)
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
