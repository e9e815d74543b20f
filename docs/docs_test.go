// Package docs holds the manual. Its tests check that every link in it, and every mention of one of its
// pages in the code, leads somewhere.
package docs

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

var repository = os.DirFS("..")

func TestLinksResolve(t *testing.T) {
	for _, problem := range brokenLinks(t, repository) {
		t.Error(problem)
	}
}

func TestIndexNamesEveryPage(t *testing.T) {
	_, index, found := strings.Cut(read(t, repository, "README.md"), "\n## Documentation\n")
	pages, _ := fs.Glob(repository, "docs/*.md")
	if !found || len(pages) == 0 {
		t.Fatal("found no Documentation section in README.md, or no page in docs/")
	}
	links := parsePage(index).links
	for _, name := range pages {
		if !slices.Contains(links, name) {
			t.Errorf("%s is missing from the Documentation section of README.md", name)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	// The folder's name is kept apart, or else TestLinksResolve would take these made-up pages for real mentions.
	const docs = "docs/"
	file := func(content string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(content)} }
	got := brokenLinks(t, fstest.MapFS{
		docs + "a.md": file("# The stage's `clock`\n## Limits\n## Limits\n```sh\n# comment [x](ignored.md)\n```\n" +
			"[ok](#the-stages-clock) [ok](#limits-1) [ok](../main.go) [ok](https://example.com/b.md)\n" +
			"[bad](#comment) [bad](b.md) ![bad](b.png)\n"),
		"main.go": file(`const help = "see ` + docs + `a.md#limits, and ` + docs + `a.md#gone."`),
	})
	want := []string{
		docs + "a.md: the link #comment leads to no heading",
		docs + "a.md: the link b.md leads to no file",
		docs + "a.md: the link b.png leads to no file",
		"main.go: the link " + docs + "a.md#gone leads to no heading",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// mention matches a page's path from the repository's root, as messages, comments and alerts write it.
var mention = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)

// brokenLinks checks the links in Markdown files, and the mentions of pages in other source files.
func brokenLinks(t *testing.T, files fs.FS) (problems []string) {
	pages, sources := readAll(t, files)
	check := func(from, folder string, links []string) {
		for _, link := range links {
			if missing := follow(files, pages, from, folder, link); missing != "" {
				problems = append(problems, fmt.Sprintf("%s: the link %s leads to no %s", from, link, missing))
			}
		}
	}
	for name, page := range pages {
		check(name, path.Dir(name), page.links)
	}
	for name, source := range sources {
		check(name, ".", mention.FindAllString(source, -1))
	}
	slices.Sort(problems)
	return problems
}

// follow returns what is missing at the end of a link, or "" if nothing is. A relative link starts in folder.
// Links to other sites are not followed, so that the test needs no network.
func follow(files fs.FS, pages map[string]page, from, folder, link string) (missing string) {
	address, err := url.Parse(link)
	if err != nil {
		return "valid address"
	}
	if address.IsAbs() {
		return ""
	}
	target := from
	if address.Path != "" {
		target = path.Join(folder, address.Path)
	}
	if _, err := fs.Stat(files, target); err != nil {
		return "file"
	}
	if address.Fragment != "" && !pages[target].anchors[address.Fragment] {
		return "heading"
	}
	return ""
}

// readAll returns the Markdown pages and the other source files, by their paths.
func readAll(t *testing.T, files fs.FS) (pages map[string]page, sources map[string]string) {
	pages, sources = map[string]page{}, map[string]string{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "data", "dist"}, name):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages[name] = parsePage(read(t, files, name))
		case slices.Contains([]string{".go", ".html", ".js", ".json", ".yaml", ".yml"}, path.Ext(name)):
			sources[name] = read(t, files, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages, sources
}

func read(t *testing.T, files fs.FS, name string) string {
	content, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

type page struct {
	links   []string
	anchors map[string]bool
}

func parsePage(markdown string) page {
	p, source := page{anchors: map[string]bool{}}, []byte(markdown)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		}
	})
	return p
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading as GitHub does. Goldmark's own ids differ from those, for example in underscores.
func (p page) addAnchor(heading string) {
	name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors[anchor] = true
}

func plainText(root ast.Node, source []byte) string {
	var plain strings.Builder
	visit(root, func(node ast.Node) {
		if node, ok := node.(*ast.Text); ok {
			plain.Write(node.Value(source))
		}
	})
	return plain.String()
}

// visit calls do for node and everything below it, in the order of the page.
func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}
