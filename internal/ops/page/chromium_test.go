//go:build unix

package page_test

import (
	"strings"
	"testing"
)

func TestInChromium(t *testing.T) {
	b := startBrowser(t)
	g := startGroup(t, true)
	b.open("http://" + g.address)
	b.awaitText("#unlock", "need the token")
	b.open("http://" + g.address + "/#token=stale")
	b.awaitText("#unlock", "The token is wrong")
	b.open("about:blank")
	b.open("http://" + g.address + "/#token=" + token)
	b.awaitText("#health", "4 of 4 tasks running")
	b.await(`!location.href.includes(%s)`, token)
	b.awaitText("#topology .sinks", "to audit")

	for _, key := range oddKeys {
		b.await(`(e => (e.click(), true))([...document.querySelectorAll("#keys code")].find(e => e.textContent === %s))`, key.shown)
		b.await(`document.querySelector("#details h3 code").textContent === %s`, key.shown)
		b.awaitText("#details .letter pre", markup)
		b.awaitText("#details .advice pre", "--stage seq "+key.word)
	}
	b.await(`document.querySelectorAll("main img, main script").length === 0`)

	b.submit("#wanted", "gapped")
	b.awaitText("#details .gap", "Missing: numbers 2 to 9007199254740992")
	b.awaitText("#details .held", "Number 9007199254740993 is held")
	b.awaitText("#details", "balance = 0")
	b.submit("#wanted", "unheard-of")
	b.awaitText("#details", "no state for this key")
	b.await(`!document.querySelector("#details").textContent.includes("balance")`)
	b.submit("#wanted", `bad\escape`)
	b.awaitText("#details .problem", "is not an escape")

	g.send(t, "fresh", 1, true)
	b.await(`new Set([...document.querySelector("#throughput .released polyline").points].map(p => p.y)).size > 1`)

	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}, new(any))
	b.await(`innerWidth === 360 && document.documentElement.scrollWidth <= 360`)

	// On loopback, a token that was typed is not what the tab keeps.
	b.open("http://" + g.address + "/#token=stale")
	b.awaitText("#unlock", "The token is wrong")
	b.submit("#token", token)
	b.awaitText("#keys", "gapped")
	b.await(`sessionStorage.getItem("token") !== %s`, token)

	b.open("http://" + strings.Replace(g.address, "127.0.0.1", otherName, 1))
	b.awaitText("#unlock", "EOSPROC_HTTP_TOKEN")
	b.await(`!document.body.textContent.includes("gapped")`)
	b.submit("#token", token)
	b.awaitText("#keys", "gapped")
}
