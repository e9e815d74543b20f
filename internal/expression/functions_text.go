package expression

import (
	"cmp"
	"encoding/base64"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"
)

var textFunctions = map[string]function{
	"string":      givingText(unary(func(_ *Scope, d datum) datum { return text(d.text()) })),
	"upper":       converter(caseChanger(strings.ToUpper)),
	"lower":       converter(caseChanger(strings.ToLower)),
	"toBase64":    converter(func(s string) string { return base64.StdEncoding.EncodeToString(asBytes(s)) }),
	"fromBase64":  converter(fromBase64),
	"trim":        nullable(1, 2, trim),
	"trimPrefix":  ofTwoTexts(func(_ *Scope, s, part string) datum { return text(strings.TrimPrefix(s, part)) }),
	"trimSuffix":  ofTwoTexts(func(_ *Scope, s, part string) datum { return text(strings.TrimSuffix(s, part)) }),
	"hasPrefix":   ofTwoTexts(func(_ *Scope, s, part string) datum { return boolean(strings.HasPrefix(s, part)) }),
	"hasSuffix":   ofTwoTexts(func(_ *Scope, s, part string) datum { return boolean(strings.HasSuffix(s, part)) }),
	"indexOf":     finder(strings.Index),
	"lastIndexOf": finder(strings.LastIndex),
	"split":       splitter(strings.SplitN),
	"splitAfter":  splitter(strings.SplitAfterN),
	"replace":     nullable(3, 3, replace),
	"repeat":      givingText(nullable(2, 2, repeat)),
	"join":        givingText(nullable(1, 2, joinList)),
	"fromJSON":    unary(func(s *Scope, d datum) datum { return s.decode("the argument of fromJSON", asBytes(d.scalarText())) }),
	"toJSON": {least: 1, most: 1, isText: true, combines: true, run: func(_ *Scope, args []datum) datum {
		return text(asString(args[0].appendJSON(nil)))
	}},
}

func givingText(f function) function {
	f.isText = true
	return f
}

func converter(convert func(string) string) function {
	return givingText(unary(func(_ *Scope, d datum) datum { return text(convert(d.scalarText())) }))
}

func ofTwoTexts(run func(s *Scope, a, b string) datum) function {
	return nullable(2, 2, func(s *Scope, args []datum) datum { return run(s, args[0].scalarText(), args[1].scalarText()) })
}

// caseChanger refuses bytes that change would replace with U+FFFD, as that could merge two keys.
func caseChanger(change func(string) string) func(string) string {
	return func(s string) string {
		if !utf8.ValidString(s) {
			failWanting("UTF-8 text", text(s))
		}
		return change(s)
	}
}

func fromBase64(s string) string {
	decoded, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		failWanting("base64", text(s))
	}
	return asString(decoded)
}

func trim(_ *Scope, args []datum) datum {
	if len(args) == 1 {
		return text(strings.TrimSpace(args[0].scalarText()))
	}
	return text(strings.Trim(args[0].scalarText(), args[1].scalarText()))
}

// finder counts in characters, as len and slices do.
func finder(find func(s, part string) int) function {
	return ofTwoTexts(func(_ *Scope, s, part string) datum {
		i := find(s, part)
		if i < 0 {
			return integer(-1)
		}
		return integer(utf8.RuneCountInString(s[:i]))
	})
}

func splitter(split func(s, separator string, n int) []string) function {
	return nullable(2, 3, func(s *Scope, args []datum) datum {
		whole, separator := args[0].scalarText(), args[1].scalarText()
		s.spend(strings.Count(whole, separator) * stepCost)
		most := -1
		if len(args) > 2 {
			most = args[2].whole()
		}
		return s.list(mapSlice(split(whole, separator, most), text))
	})
}

func replace(s *Scope, args []datum) datum {
	whole, old, replacement := args[0].scalarText(), args[1].scalarText(), args[2].scalarText()
	s.spend(strings.Count(whole, old) * len(replacement))
	return text(strings.ReplaceAll(whole, old, replacement))
}

func repeat(s *Scope, args []datum) datum {
	unit, count := args[0].scalarText(), min(max(args[1].whole(), 0), maxWork+1)
	s.spend(len(unit) * count)
	return text(strings.Repeat(unit, count))
}

func joinList(s *Scope, args []datum) datum {
	separator := ""
	if len(args) > 1 {
		separator = args[1].scalarText()
	}
	var parts []string
	for item := range s.elements(args[0]) {
		s.spend(len(separator))
		parts = append(parts, item.scalarText())
	}
	return text(strings.Join(parts, separator))
}

var (
	hexSyntax = regexp.MustCompile(`^(0[xX])?([0-9a-fA-F]{1,800})$`)
	digitRuns = regexp.MustCompile(`\d+`)
)

func fromHex(_ *Scope, d datum) datum {
	match := hexSyntax.FindStringSubmatch(strings.TrimSpace(d.scalarText()))
	if match == nil {
		failWanting("1 to 800 hexadecimal digits", d)
	}
	n, _ := new(big.Int).SetString(match[2], 16)
	return fromJSON(n.String())
}

func numbersIn(s *Scope, d datum) datum {
	return s.list(mapSlice(digitRuns.FindAllString(d.scalarText(), -1), func(digits string) datum {
		return fromJSON(cmp.Or(strings.TrimLeft(digits, "0"), "0"))
	}))
}
