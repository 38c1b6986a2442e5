package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/disk"
)

// coveragePage is a directory, a file, or the functions of one name.
type coveragePage struct {
	report.Listing
	Crumbs []report.Entry
	Gaps   []report.Gap
	Source []report.SourceLine
	// Problem says why the source is missing.
	Problem string
	// Line is the one whose Programs are shown, or 0.
	Line     int
	Programs []corpus.Program

	// root leads to the top of a static copy, and is "" on the server. Top is what the copy holds.
	root, top string
}

const gapsShown = 15

func newCoveragePage(c *report.Coverage, name string, s codemap.Selection) *coveragePage {
	p := &coveragePage{Listing: c.List(name, s), Gaps: c.Frontier(s.Functions, gapsShown)}
	for dir := s.Path; dir != "" && !s.ByName; {
		dir = path.Dir(dir)
		if dir == "." || dir == "/" {
			dir = ""
		}
		p.Crumbs = append([]report.Entry{{Kind: report.Directory, Name: path.Base("all/" + dir), Path: dir}},
			p.Crumbs...)
	}
	if s.File != nil {
		var err error
		p.Source, err = c.Annotate(s.File)
		if err != nil {
			p.Problem = err.Error()
		}
	}
	return p
}

func (p *coveragePage) page() page {
	return page{template: "coverage", Title: strings.TrimSuffix("Coverage: "+p.Path, ": "), Root: p.root, Data: p}
}

func staticName(kind, name string) string {
	if kind == report.Directory {
		return path.Join(name, "index.html")
	}
	return name + ".html"
}

// Link returns the address of an entry's page, or "" if a static copy lacks it.
func (p *coveragePage) Link(e report.Entry) string {
	address := "/coverage/" + escapePath(e.Path)
	if p.root != "" {
		if !strings.HasPrefix(e.Path+"/", strings.TrimPrefix(p.top+"/", "/")) ||
			e.Kind == report.File && e.Lines.Reached == 0 && e.Path != p.top {
			return ""
		}
		address = p.root + escapePath(staticName(e.Kind, e.Path))
	}
	if e.Line > 0 {
		address += fmt.Sprint("#L", e.Line)
	}
	return address
}

// GapLink leads to the last line that is reached before a gap.
func (p *coveragePage) GapLink(g report.Gap) string {
	return p.Link(report.Entry{Kind: report.Function, Path: g.Path, Line: g.After})
}

func (s *Server) selectCode(name string) (*report.Coverage, codemap.Selection, error) {
	c, err := s.view.Coverage()
	if err != nil {
		return nil, codemap.Selection{}, pageError{err, http.StatusServiceUnavailable}
	}
	selected, err := c.Select(name)
	if err != nil {
		return c, selected, pageError{err, http.StatusNotFound}
	}
	return c, selected, nil
}

func sourceLink(file string, line int) string {
	address := "/coverage/" + escapePath(file)
	if line > 0 {
		address += fmt.Sprint("#L", line)
	}
	return address
}

func (s *Server) coverage(r *http.Request, _ *campaign.Status) (page, error) {
	name, line := codemap.CutLine(r.PathValue("path") + r.FormValue("q"))
	c, selected, err := s.selectCode(name)
	if ambiguous, ok := errors.AsType[*codemap.AmbiguousError](err); ok {
		return choices(ambiguous, line), nil
	}
	if c != nil && selected.File == nil && isSource(name) {
		if text, absent := c.Read(name); absent == nil {
			return untraced(name, line, text), nil
		}
	}
	if err != nil {
		return page{}, err
	}
	if selected.File != nil && (line > 0 || selected.Path != name) {
		return page{redirect: sourceLink(selected.Path, line)}, nil
	}
	p := newCoveragePage(c, name, selected)
	p.Line, _ = strconv.Atoi(r.FormValue("line"))
	if p.Line > 0 && selected.File != nil {
		p.Programs, err = s.view.Reaching(c.Map, selected.File.Line(p.Line))
	}
	return p.page(), err
}

func choices(ambiguous *codemap.AmbiguousError, line int) page {
	var links []span
	for _, file := range ambiguous.Paths {
		links = append(links, span{file, sourceLink(file, line)})
	}
	return page{template: "choices", Title: "Which " + ambiguous.Name + "?", Data: links}
}

// isSource keeps a tree's other files, such as its signing key, from being served.
func isSource(name string) bool { return sourceName.MatchString(name) }

const sourceSuffix = `\.(?:c|h|S|rs)`

var sourceName = regexp.MustCompile(sourceSuffix + "$")

// untraced shows a file that KCOV says nothing of.
func untraced(name string, line int, text string) page {
	if line > 0 {
		return page{redirect: sourceLink(name, line)}
	}
	return page{template: "source", Title: name, Data: report.Unmarked(text)}
}

// WriteCoverage writes the pages of a directory or a file, which need no server, and returns the path of the first.
// A file of which nothing has been reached gets none.
func WriteCoverage(out string, c *report.Coverage, top codemap.Selection) (index string, err error) {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(out)
	if err != nil {
		return "", err
	}
	defer root.Close()
	var write func(s codemap.Selection) error
	write = func(s codemap.Selection) error {
		p := newCoveragePage(c, s.Path, s)
		name := staticName(p.Kind, p.Path)
		p.root = "./" + strings.Repeat("../", strings.Count(name, "/"))
		p.top = top.Path
		var body bytes.Buffer
		if err := errors.Join(p.page().write(&body), root.MkdirAll(path.Dir(name), 0o755),
			root.WriteFile(name, body.Bytes(), 0o644)); err != nil {
			return err
		}
		index = cmp.Or(index, filepath.Join(out, name))
		for _, e := range p.Entries {
			if inner, absent := c.Select(e.Path); p.Kind == report.Directory && absent == nil &&
				inner.Path == e.Path && p.Link(e) != "" {
				if err := write(inner); err != nil {
					return err
				}
			}
		}
		return nil
	}
	style, _ := files.ReadFile("assets/style.css")
	err = errors.Join(root.MkdirAll("assets", 0o755), root.WriteFile("assets/style.css", style, 0o644), write(top))
	return index, cmp.Or(err, disk.SyncFileSystem(out))
}
