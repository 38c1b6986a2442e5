package crash

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/kernel"
)

// Attachment is a file that goes with a mail.
type Attachment struct {
	Name string `json:"name"`
	Text string `json:"-"`
}

// longestInline is a few screens. A reproducer with a disk image in it is far longer.
const longestInline = 6 << 10

var (
	// Where longtail builds a kernel or a driver means nothing to anyone else.
	buildPlace = regexp.MustCompile(`[^\s(\["]*/(?:longtail/(?:sources|kernels|patched|bisect)/[^/\s]+/` +
		`(?:source/|objects/|driver/)?|(modules/))`)
	setupLine   = regexp.MustCompile(`(?m)^# Setup: .*`)
	directories = regexp.MustCompile(`/[^",]*/`)
)

// portable takes this machine's paths out of a text.
func portable(text string) string {
	text = setupLine.ReplaceAllStringFunc(text, func(line string) string { return directories.ReplaceAllString(line, "") })
	return diag.PrintableLines(text)
}

// Brief returns the report without the panic that has followed it, which repeats its stack.
func (r *Report) Brief() string { return brief(r.Text) }

func brief(report string) string {
	if at := strings.Index(report, "\n"+panics); at > 0 && slices.ContainsFunc(strings.Split(report[:at], "\n"), Starts) {
		report = report[:at+1]
	}
	return diag.PrintableLines(buildPlace.ReplaceAllString(report, "$1"))
}

// Mail returns a report that is ready to send to the maintainers, with Attachments.
func (c Crash) Mail() string {
	var text strings.Builder
	if len(c.Maintainers) > 0 {
		fmt.Fprintf(&text, "To: %s\n", diag.Printable(strings.Join(c.Maintainers, ", ")))
	}
	fmt.Fprintf(&text, "Subject: %s\n\n%s", c.Title, c.body())
	return text.String()
}

func (c Crash) body() string {
	var text strings.Builder
	text.WriteString("Fuzzing with longtail crashed the kernel.\n\n")
	for _, fact := range c.facts() {
		if fact[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n", fact[0], diag.Printable(fact[1]))
		}
	}
	reproducers := c.reproducers()
	if len(reproducers) == 0 {
		text.WriteString("There is no reproducer yet.\n")
	}
	fmt.Fprintf(&text, "\n---- Report ----\n\n%s", brief(cmp.Or(c.Read(ReproReportFile), c.Read("report0"))))
	for _, r := range reproducers {
		if len(r.Text) <= longestInline {
			fmt.Fprintf(&text, "\n---- %s ----\n\n%s", r.Name, r.Text)
		}
	}
	var names []string
	for _, attachment := range c.Attachments() {
		names = append(names, attachment.Name)
	}
	fmt.Fprintf(&text, "\nAttached: %s\n", strings.Join(names, ", "))
	return text.String()
}

func (c Crash) facts() [][2]string {
	origin, history := c.Origin(), c.History()
	if origin.Compiler == "" {
		config, _ := kernel.ParseConfig(c.Read(ConfigFile))
		origin.Compiler = strings.Trim(config["CC_VERSION_TEXT"], `"`)
	}
	cite := func(commit *Commit) string {
		if commit == nil {
			return ""
		}
		return fmt.Sprintf(`%.12s ("%s")`, commit.Hash, commit.Subject)
	}
	return [][2]string{
		{"Kernel", cmp.Or(c.KernelVersion, "unknown")},
		{"Commit", origin.Source},
		{"Compiler", origin.Compiler},
		{"Command line", origin.Cmdline},
		{"Needs", strings.Join(origin.Options, " ")},
		{"Load first", strings.Join(c.Modules(), " ")},
		{"Guilty file", c.GuiltyFile},
		{"Damaged report", c.Corrupted},
		{"Image", c.Images},
		{"Unprivileged", ExplainUnprivileged(c.Unprivileged)},
		{"Affected", history.affected()},
		{"Fixes", cite(history.Cause)},
		{"Fixed by", cite(history.Fix)},
		{"Found by", strings.TrimSpace("longtail " + origin.Longtail)},
	}
}

func (h History) affected() string {
	var parts []string
	if h.Cause != nil && h.Cause.Release != "" {
		parts = append(parts, "from "+h.Cause.Release)
	}
	if h.Fix != nil && h.Fix.Release != "" {
		parts = append(parts, "before "+h.Fix.Release)
	}
	return strings.Join(parts, ", ")
}

// Modules names those that its guests were told to load.
func (c Crash) Modules() (names []string) {
	var setup map[string]string
	_ = json.Unmarshal([]byte(c.Read(SetupFile)), &setup)
	for path := range strings.SplitSeq(setup["load-module"], ",") {
		if path != "" && path != kernel.NoModules {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func (c Crash) reproducers() []Attachment {
	all := []Attachment{
		{"repro.syz", portable(c.ReproducerFile(ReproFile))}, {"repro.c", portable(c.ReproducerFile(ReproCFile))},
	}
	if !c.Reproduced {
		all = []Attachment{{"reproducer", portable(c.Read(GivenFile))}}
	}
	return slices.DeleteFunc(all, func(a Attachment) bool { return a.Text == "" })
}

// Attachments returns the files that Mail names.
func (c Crash) Attachments() []Attachment {
	log := buildPlace.ReplaceAllString(cmp.Or(c.Read("repro.log"), c.Read("log0")), "$1")
	all := append(c.reproducers(), Attachment{"config", c.Read(ConfigFile)}, Attachment{"log", portable(log)})
	return slices.DeleteFunc(all, func(a Attachment) bool { return a.Text == "" })
}

// MIME returns the mail with its attachments, as a mailer or 'sendmail -t' takes it.
func (c Crash) MIME() string {
	var text strings.Builder
	parts := multipart.NewWriter(&text)
	addresses, _ := mail.ParseAddressList(strings.Join(c.Maintainers, ", "))
	var to []string
	for _, address := range addresses {
		to = append(to, address.String())
	}
	if len(to) > 0 {
		fmt.Fprintf(&text, "To: %s\r\n", strings.Join(to, ",\r\n "))
	}
	fmt.Fprintf(&text, "Subject: %s\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%s\r\n\r\n",
		mime.QEncoding.Encode("utf-8", c.Title), parts.Boundary())
	for _, file := range append([]Attachment{{"", c.body()}}, c.Attachments()...) {
		header := textproto.MIMEHeader{
			"Content-Type": {"text/plain; charset=utf-8"}, "Content-Transfer-Encoding": {"quoted-printable"},
		}
		if file.Name != "" {
			header.Set("Content-Disposition", "attachment; filename="+file.Name)
		}
		// Writing to memory does not fail.
		part, _ := parts.CreatePart(header)
		encoder := quotedprintable.NewWriter(part)
		_, _ = io.WriteString(encoder, file.Text)
		encoder.Close()
	}
	parts.Close()
	return text.String()
}
