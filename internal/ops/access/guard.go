package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Guard decides which HTTP requests to one process may see keys, errors and records.
//
// A guard from NewGuard admits a request that carries the token or the guard's pass. A guard from OpenGuard
// has neither, and admits a request that is addressed to localhost.
type Guard struct {
	open  bool
	token string
	pass  string
	seal  *Seal
}

// NewGuard admits those who know token. With an empty token it admits nobody.
func NewGuard(token string) *Guard {
	token = cmp.Or(token, rand.Text())
	return &Guard{token: token, pass: rand.Text(), seal: NewSeal(token)}
}

// OpenGuard needs no token. It is for a loopback listener whose broker is open to the whole machine anyway.
func OpenGuard() *Guard { return &Guard{open: true} }

// Pass stands in for the token at this process alone. Links carry the pass and not the token, because a link
// outlives the process in terminals and browser tabs, and by then anyone may be listening at its address.
func (g *Guard) Pass() string { return g.pass }

// Admits reports that r may see keys, errors and records. Where it comes from counts for nothing, since a
// reverse proxy and the machine's other users come from loopback too.
func (g *Guard) Admits(r *http.Request) bool {
	if g.open {
		// A web page can point its own name at 127.0.0.1, but cannot change the Host header.
		return IsLoopback(r.Host)
	}
	given, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return isBearer && (sameSecret(given, g.token) || sameSecret(given, g.pass))
}

// sameSecret compares hashes, so that the time it takes does not reveal the secret's length either.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

// Denial says why g does not admit r, and what to do about it. It is empty if g does.
func (g *Guard) Denial(r *http.Request) string {
	switch {
	case g.Admits(r):
		return ""
	case g.open:
		return "Keys and records are shown only at localhost. To show them at other addresses, start the instance with " + TokenVariable + " set."
	case r.Header.Get("Authorization") == "":
		return "Keys and records need the token. " + howToEnter
	}
	return "The token is wrong, or the link was made before this instance last started. " + howToEnter
}

// Protect answers 401 to the requests that g does not admit.
func (g *Guard) Protect(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if why := g.Denial(r); why != "" {
			deny(w, why)
		} else {
			next(w, r)
		}
	}
}

const howToEnter = "Open the link that `eosproc status` prints, or enter the value of this instance's " + TokenVariable + "."

func deny(w http.ResponseWriter, why string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	http.Error(w, why, http.StatusUnauthorized)
}

// IsLoopback reports that a host, with or without a port, can only mean this machine.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
