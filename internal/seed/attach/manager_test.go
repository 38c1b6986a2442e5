package attach

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"longtail/internal/testenv"
)

func TestAPageIsReadNoFurtherThanItsUse(t *testing.T) {
	piece := make([]byte, 1<<20)
	for _, status := range []int{http.StatusOK, http.StatusInternalServerError} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			for range 64 {
				_, _ = w.Write(piece)
			}
		}))
		testenv.AllocatesUnder(t, 4, func() {
			texts, err := manager{server.URL}.corpus(t.Context())
			if len(texts) > 0 || (err == nil) != (status == http.StatusOK) {
				t.Error(texts, err)
			}
		})
		server.Close()
	}
}
