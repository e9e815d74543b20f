package operate

import (
	"context"
	"errors"
	"net/url"
)

// PageLink returns the address of an instance's status page. With unlocked, it carries the instance's
// pass, in the fragment, which browsers send to no server. If the error says why there is no pass, the
// link still opens the rest of the page.
func (s *Stage) PageLink(ctx context.Context, in *Instance, unlocked bool) (string, error) {
	link := (&url.URL{Scheme: "http", Host: in.HTTP, Path: "/"}).String()
	if in.Open || !unlocked {
		return link, nil
	}
	// The answer names its member, so another instance's pass cannot be relayed into a link to this address.
	a, err := s.askGuarded(ctx, in, "/pass")
	if err != nil {
		return link, err
	}
	if a.Pass == "" {
		return link, errors.New("its answer does not fit the request")
	}
	return link + "#token=" + url.QueryEscape(a.Pass), nil
}
