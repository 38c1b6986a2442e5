package web

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/diag"
)

//go:embed templates assets
var files embed.FS

var functions = template.FuncMap{
	"count":    func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
	"duration": duration,
	"ago":      func(t time.Time) string { return duration(time.Since(t).Seconds()) },
	"percent":  func(part, whole float64) string { return fmt.Sprintf("%.1f%%", 100*part/max(whole, 1e-9)) },
	"text":     diag.PrintableLines,
	"join":     strings.Join,
	"escape":   escapePath,
	"who":      crash.ExplainUnprivileged,
}

func duration(seconds float64) string { return (time.Duration(seconds) * time.Second).String() }

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// templates has each page, joined to the layout, by its file's name.
var templates = func() map[string]*template.Template {
	all := map[string]*template.Template{}
	paths, _ := fs.Glob(files, "templates/*.html")
	for _, path := range paths {
		all[strings.TrimSuffix(filepath.Base(path),
			".html")] = template.Must(template.New("layout.tmpl").Funcs(functions).ParseFS(files,
			"templates/*.tmpl", path))
	}
	return all
}()

// page is what a template is given.
type page struct {
	template string
	// redirect, if set, is the address to go to in the place of a page.
	redirect string
	Title    string
	// Section is the entry of the menu that it belongs to.
	Section string
	// Root leads to the top of the site. Status is nil in a static copy.
	Root    string
	Workdir string
	Status  *campaign.Status
	State   state
	Data    any
}

func (p page) write(w io.Writer) error { return templates[p.template].Execute(w, p) }

// pageError is a failure with its own HTTP status.
type pageError struct {
	error
	status int
}

func (e pageError) Unwrap() error { return e.error }

func notFound(format string, args ...any) error {
	return pageError{fmt.Errorf(format, args...), http.StatusNotFound}
}

// maxQuery bounds a page's query, and so the work of a search.
const maxQuery = 2048

// show turns what makes a page into a handler. Nothing is sent before all of it is known to be right.
func (s *Server) show(section string, build func(*http.Request, *campaign.Status) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var p page
		status, err := s.view.Status()
		if len(r.URL.RawQuery) > maxQuery {
			err = pageError{
				fmt.Errorf("the query is over the limit of %d bytes", maxQuery), http.StatusRequestURITooLong,
			}
		} else if err == nil {
			p, err = build(r, status)
		}
		if p.redirect != "" {
			http.Redirect(w, r, p.redirect, http.StatusFound)
			return
		}
		code := http.StatusOK
		if err != nil {
			p, code = page{template: "error", Title: "This cannot be shown", Data: err.Error()}, statusOf(err)
		}
		p.Section = section
		var body bytes.Buffer
		if err := s.framed(p, status).write(&body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_, _ = body.WriteTo(w)
	}
}

// framed adds what the layout shows.
func (s *Server) framed(p page, status *campaign.Status) page {
	p.Root = "/"
	p.Status = status
	p.State = s.stateOf(status)
	p.Workdir = filepath.Base(s.view.Workdir())
	return p
}

func statusOf(err error) int {
	if known, ok := errors.AsType[pageError](err); ok {
		return known.status
	}
	return http.StatusInternalServerError
}

// download sends text that a browser must never render.
func download(w http.ResponseWriter, name, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = io.WriteString(w, text)
}

// withQuery returns the request's address with one parameter changed.
func withQuery(r *http.Request, key string, value any) string {
	query := r.URL.Query()
	query.Set(key, fmt.Sprint(value))
	return r.URL.EscapedPath() + "?" + query.Encode()
}
