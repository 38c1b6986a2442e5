package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func TestASeedsRequestIsRefusedWhileItIsRead(t *testing.T) {
	filled := func(start, element, end string) string {
		return start + strings.Repeat(element, (maxRequestBytes-100)/len(element)) + end
	}
	for name, c := range map[string]struct {
		body   string
		status int
	}{
		"empty seeds":   {filled(`{"seeds": [`, "{},", "{}]}"), http.StatusRequestEntityTooLarge},
		"null seeds":    {filled(`{"SEEDS": [`, "null,", "{}]}"), http.StatusRequestEntityTooLarge},
		"numbers":       {filled(`{"seeds": [`, "0,", "0]}"), http.StatusBadRequest},
		"many lists":    {filled(`{`, `"seeds": [{}],`, `"x": 0}`), http.StatusRequestEntityTooLarge},
		"unknown field": {filled(`{"programs": [`, "0,", "0]}"), http.StatusBadRequest},
		"a list":        {filled(`[`, "0,", "0]"), http.StatusBadRequest},
		"too many bytes": {
			filled(`{"seeds": [{"text": "`, "a", strings.Repeat("a", 200)+`"}]}`), http.StatusRequestEntityTooLarge,
		},
		"cut short": {`{"seeds": [{}]`, http.StatusBadRequest},
	} {
		t.Run(name, func(t *testing.T) {
			answer := httptest.NewRecorder()
			request := httptest.NewRequest(http.MethodPost, "/api/v1/seeds", strings.NewReader(c.body))
			testenv.AllocatesUnder(t, 1, func() { new(Server).seeds(answer, request) })
			if answer.Code != c.status {
				t.Error(answer.Code, answer.Body)
			}
		})
	}
}

func TestABodyOfUnknownLengthIsCutAtTheLimit(t *testing.T) {
	answer := httptest.NewRecorder()
	body := io.MultiReader(strings.NewReader(`{"seeds": [{"text": "` + strings.Repeat("a", 4*maxRequestBytes)))
	request := httptest.NewRequest(http.MethodPost, "/api/v1/seeds", body)
	testenv.AllocatesUnder(t, 80, func() { new(Server).seeds(answer, request) })
	if answer.Code != http.StatusRequestEntityTooLarge {
		t.Error(answer.Code, answer.Body)
	}
}
