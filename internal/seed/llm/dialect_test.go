package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
)

const program = "getpid()\n"

// askOften puts a question to a server some times, and returns the last answer and all requests.
func askOften(t *testing.T, times int, serve func(chatRequest) (status int, body string)) (string, []chatRequest) {
	var requests []chatRequest
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request chatRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		requests = append(requests, request)
		status, body := serve(request)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer server.Close()
	client := New(Config{URL: server.URL, TokenCap: 1e6, Grammar: true, Record: filepath.Join(t.TempDir(), "record")})
	var e exchange
	for range times {
		e = exchange{Messages: []message{{"user", "a program"}}}
		_ = client.ask(t.Context(), &e, "root ::= x")
	}
	return e.Answer, requests
}

func reply(field, thinking, content, finish string) (int, string) {
	return 200, fmt.Sprintf(`{"choices": [{"message": {%q: %q, "content": %q}, "finish_reason": %q}]}`,
		field, thinking, content, finish)
}

func TestEachKindOfServerGivesAnAnswer(t *testing.T) {
	const thinkingTokens = 5000
	for name, serve := range map[string]func(chatRequest) (int, string){
		"a hosted reasoning model": func(r chatRequest) (int, string) {
			switch {
			case r.Grammar != "":
				return 400, `{"error": {"message": "Unknown parameter: 'grammar'."}}`
			case r.MaxTokens > 0:
				return 400, `{"error": {"message": "max_tokens is unsupported; use max_completion_tokens"}}`
			case r.MaxCompletionTokens < thinkingTokens:
				return reply("refusal", "", "", "length")
			}
			return reply("refusal", "", program, "stop")
		},
		"one that knows only max_tokens": func(r chatRequest) (int, string) {
			if r.MaxTokens < thinkingTokens {
				return reply("reasoning", "first", "get", "length")
			}
			return reply("reasoning", "first this, then that", program, "stop")
		},
		"thinking in the answer": func(r chatRequest) (int, string) {
			if r.MaxTokens < thinkingTokens {
				return reply("refusal", "", "<think>\nclose(0)", "length")
			}
			return reply("refusal", "", "<think>\nclose(0)\n</think>\n\n"+program, "stop")
		},
		"a grammar inside the thinking": func(chatRequest) (int, string) {
			return reply("reasoning_content", program, "", "stop")
		},
		"the grammar's other field": func(r chatRequest) (int, string) {
			if r.StructuredOutputs.Grammar == "" {
				return reply("refusal", "", "Certainly!", "stop")
			}
			return reply("refusal", "", program, "stop")
		},
	} {
		const questions, mostWasted = 10, 6
		if answer, requests := askOften(t, questions, serve); answer != program ||
			len(requests) > questions+mostWasted {
			t.Errorf("%s: %q after %d requests", name, answer, len(requests))
		}
	}
}

func TestARefusalForAnotherReasonKeepsTheGrammar(t *testing.T) {
	_, requests := askOften(t, 10, func(chatRequest) (int, string) { return 400, "the prompt exceeds the context" })
	if len(requests) != 20 || requests[18].Grammar == "" {
		t.Errorf("%+v", requests)
	}
}
