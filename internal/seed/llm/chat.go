package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// chatRequest and chatAnswer are the parts of OpenAI's chat completions that every server has.
type chatRequest struct {
	Model     string    `json:"model"`
	Messages  []message `json:"messages"`
	MaxTokens int       `json:"max_completion_tokens"`
	Grammar   string    `json:"grammar,omitempty"`
}

type chatAnswer struct {
	// Only one is asked for, and the decoder passes over what an array has no room for.
	Choices [1]struct {
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		TotalTokens int64 `json:"total_tokens"`
	} `json:"usage"`
}

type statusError struct {
	code int
	body string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %s", e.code, e.body) }

const maxAnswerBytes = 1 << 20

// newHTTPClient retries after timeouts, rate limits and a server's errors, and honours Retry-After.
func newHTTPClient(timeout time.Duration) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax = 3
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.HTTPClient.Timeout = timeout
	// A redirect would send the prompt to a place that the user has not named.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client
}

func (c *Client) complete(ctx context.Context, chat chatRequest) (answer chatAnswer, err error) {
	body, _ := json.Marshal(chat)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost,
		strings.TrimRight(c.cfg.URL, "/")+"/chat/completions", body)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.cfg.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.cfg.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return answer, err
	case response.StatusCode != http.StatusOK:
		return answer, &statusError{response.StatusCode, string(body)}
	case len(body) > maxAnswerBytes:
		return answer, fmt.Errorf("the answer is over the limit of %d MiB", maxAnswerBytes>>20)
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the answer is no chat completion: %w", err)
	}
	return answer, nil
}
