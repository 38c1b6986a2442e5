package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"longtail/internal/diag"
)

const (
	maxRequestBytes    = 16 << 20
	maxSeedsPerRequest = 1000
	maxHeaderBytes     = 64 << 10
	// maxBodiesBytes bounds all the bodies that are being read or worked on.
	maxBodiesBytes = 8 * maxRequestBytes
	sendingTime    = time.Minute
)

var errTooManySeeds = fmt.Errorf("the request is over the limit of %d seeds", maxSeedsPerRequest)

func refuse(w http.ResponseWriter, err error) {
	limit, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		text := fmt.Sprintf("the request is over the limit of %d MiB", limit.Limit>>20)
		http.Error(w, text, http.StatusRequestEntityTooLarge)
	case errors.Is(err, errTooManySeeds):
		http.Error(w, errTooManySeeds.Error(), http.StatusRequestEntityTooLarge)
	default:
		http.Error(w, diag.Printable(fmt.Sprintf("%.2000s", err)), http.StatusBadRequest)
	}
}

// inTurn leaves a request's body unread until there is room for it.
func (s *Server) inTurn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size := r.ContentLength
		if size < 0 || size > maxRequestBytes {
			size = maxRequestBytes
		}
		if err := s.bodies.Acquire(r.Context(), size); err != nil {
			unavailable(w, err)
			return
		}
		defer s.bodies.Release(size)
		// The wait is not the sender's fault.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(sendingTime))
		next(w, r)
	}
}

type seedsRequest struct {
	seeds  []submitted
	repair bool
}

// readSeeds decodes one seed at a time, and stops at the first thing that is wrong or over a limit.
func readSeeds(w http.ResponseWriter, r *http.Request) (request seedsRequest, err error) {
	if r.ContentLength > maxRequestBytes {
		return request, &http.MaxBytesError{Limit: maxRequestBytes}
	}
	body := http.MaxBytesReader(w, r.Body, maxRequestBytes)
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err = eachIn(decoder, '{', func() error {
		token, err := decoder.Token()
		key, _ := token.(string)
		switch {
		case err != nil:
			return err
		case strings.EqualFold(key, "repair"):
			return decoder.Decode(&request.repair)
		case strings.EqualFold(key, "seeds"):
			return eachIn(decoder, '[', func() error { return request.readSeed(decoder) })
		}
		return fmt.Errorf("unknown field %.100q", key)
	})
	if err == nil {
		// The server's read deadline ends with the body, and the seeds may take longer.
		_, err = io.Copy(io.Discard, body)
	}
	return request, err
}

func (request *seedsRequest) readSeed(decoder *json.Decoder) error {
	if len(request.seeds) == maxSeedsPerRequest {
		return errTooManySeeds
	}
	var next submitted
	err := decoder.Decode(&next)
	request.seeds = append(request.seeds, next)
	return err
}

// eachIn calls read for each element of the list or object that comes next. A null has none.
func eachIn(decoder *json.Decoder, opening json.Delim, read func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("expected %v before byte %d", opening, decoder.InputOffset())
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
