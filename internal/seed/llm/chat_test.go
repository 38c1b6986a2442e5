package llm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func TestOnlyTheFirstChoiceIsDecoded(t *testing.T) {
	text := `{"choices": [{"message": {"content": "first"}}` + strings.Repeat(",{}", maxAnswerBytes/3-100) + "]}"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, text)
	}))
	defer server.Close()
	testenv.AllocatesUnder(t, 8, func() {
		answer, err := New(Config{URL: server.URL}).complete(t.Context(), chatRequest{})
		if err != nil || answer.Choices[0].Message.Content != "first" {
			t.Error(err)
		}
	})
}
