package httpcall

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/turn"
)

// URL is a call's address. Records can fill in its path and query, but never choose its host.
type URL struct {
	// origin is the scheme and host, which are all that may appear in errors and logs.
	origin string
	user   *url.Userinfo
	parts  []urlPart
}

type urlPart struct {
	expression.Part
	inQuery bool
}

// NewURL checks the parts of an address. Its errors never quote them.
func NewURL(parts []expression.Part) (URL, error) {
	if len(parts) == 0 || parts[0].Program != nil {
		return URL{}, errNoOrigin
	}
	scheme, rest, _ := strings.Cut(strings.TrimLeft(parts[0].Text, space), "://")
	end := strings.IndexAny(rest, "/?#")
	if end < 0 && len(parts) > 1 {
		return URL{}, errNoOrigin
	} else if end < 0 {
		rest = strings.TrimRight(rest, space)
		end = len(rest)
	}
	base, err := url.Parse(scheme + "://" + rest[:end])
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return URL{}, errNoOrigin
	}
	if strings.Contains(base.Host, "$") {
		return URL{}, errors.New("url has a $ in its host; write a variable with braces, as ${NAME}")
	}
	u := URL{origin: base.Scheme + "://" + base.Host, user: base.User}
	return u, u.addParts(append([]expression.Part{{Text: rest[end:]}}, parts[1:]...))
}

const space = " \t\r\n"

var errNoOrigin = errors.New("url must start with http:// or https:// and a fixed host; " +
	"use {{ }} only in the path or query, and percent-encode a password")

// A query or header may hold braces of its own, so there only the name of a part of the record counts as a mistake.
var (
	bracedName       = regexp.MustCompile(`\{ *[A-Za-z_][\w.-]* *\}`)
	bracedExpression = regexp.MustCompile(`\{ *(key|(value|headers|state|reply)[.\[][^{}]*) *\}`)
)

func (u *URL) addParts(parts []expression.Part) error {
	parts[len(parts)-1].Text = strings.TrimRight(parts[len(parts)-1].Text, space)
	inQuery := false
	for _, part := range parts {
		if strings.Contains(part.Text, "#") {
			return errors.New("url has a #, and what follows one is never sent; remove it, or write %23")
		}
		if _, err := url.PathUnescape(part.Text); err != nil {
			return errors.New("url has a % that starts no escape; write %25 for a percent sign")
		}
		path, _, _ := strings.Cut(part.Text, "?")
		if bracedExpression.MatchString(part.Text) || !inQuery && bracedName.MatchString(path) {
			return errors.New("url has a name in single braces, which would be sent as it is; " +
				"write {{ key }} or {{ value.id }} for a part of the record, or %7B and %7D for braces")
		}
		part.Text = notInURL.ReplaceAllStringFunc(part.Text, url.PathEscape)
		u.parts = append(u.parts, urlPart{part, inQuery})
		inQuery = inQuery || strings.Contains(part.Text, "?")
	}
	return nil
}

// notInURL matches what a URL cannot hold. Given one such byte, net/url would encode the whole path afresh, and
// so turn a value's %2F back into a slash.
var notInURL = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@[\]%/?-]`)

var errNoText = errors.New("the result is null or empty")

// Servers resolve such a segment even when it is escaped.
var errDotSegment = errors.New("the result is . or .., which in a path names another resource")

// render returns the address for one record, without its user and password.
func (u *URL) render(tx *turn.Tx) (string, error) {
	var out strings.Builder
	out.WriteString(u.origin)
	for _, part := range u.parts {
		if part.Program == nil {
			out.WriteString(part.Text)
			continue
		}
		value, err := part.Program.Text(tx.Scope())
		if err == nil && (value == nil || len(value) == 0 && !part.inQuery) {
			err = errNoText // The path /orders//cancel would name another resource.
		}
		if !part.inQuery && (string(value) == "." || string(value) == "..") {
			err = errDotSegment
		}
		if err != nil {
			return "", turn.BadExpression(part.Program, err)
		}
		out.WriteString(part.escape(string(value)))
	}
	return out.String(), nil
}

func (p urlPart) escape(value string) string {
	if p.inQuery {
		return url.QueryEscape(value)
	}
	return url.PathEscape(value)
}
