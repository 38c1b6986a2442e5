package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// chatRequest is OpenAI's chat completion, with the fields in which servers differ; see dialect.
type chatRequest struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	MaxTokens           int       `json:"max_tokens,omitempty"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitempty"`
	// llama.cpp takes the grammar in the first of these, and vLLM in the second. Ollama passes over both.
	Grammar           string `json:"grammar,omitempty"`
	StructuredOutputs struct {
		Grammar string `json:"grammar"`
	} `json:"structured_outputs,omitzero"`
}

type chatAnswer struct {
	// Only one is asked for, and the decoder passes over what an array has no room for.
	Choices [1]struct {
		Message struct {
			Content string `json:"content"`
			// llama.cpp puts a model's thinking in the first of these, and Ollama and vLLM in the second.
			ReasoningContent string `json:"reasoning_content"`
			Reasoning        string `json:"reasoning"`
		} `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		TotalTokens int64 `json:"total_tokens"`
	} `json:"usage"`
}

// text returns the answer without the thinking before it.
func (a chatAnswer) text() string {
	const thinks, hasThought = "<think>", "</think>"
	text := a.Choices[0].Message.Content
	if _, after, found := strings.Cut(text, hasThought); found {
		return strings.TrimLeft(after, "\r\n")
	}
	if strings.HasPrefix(strings.TrimSpace(text), thinks) {
		return ""
	}
	return text
}

func (a chatAnswer) thinking() string {
	return cmp.Or(a.Choices[0].Message.ReasoningContent, a.Choices[0].Message.Reasoning)
}

func (a chatAnswer) isCutOff() bool { return a.Choices[0].FinishReason == "length" }

type statusError struct {
	code int
	body string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %s", e.code, e.body) }

// isBadRequest reports whether the server has refused something in the request itself.
func isBadRequest(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && (refusal.code == http.StatusBadRequest || refusal.code == http.StatusUnprocessableEntity)
}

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
