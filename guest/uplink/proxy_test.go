package uplink

import (
	"net/url"
	"testing"

	"google.golang.org/grpc/resolver"

	"github.com/clawguest/clawguest/testenv"
)

// resolved takes the addresses that a resolver gives.
type resolved struct {
	resolver.ClientConn
	addresses []resolver.Address
}

func (r *resolved) UpdateState(state resolver.State) error {
	r.addresses = state.Addresses
	return nil
}

// The other tests of proxies are in test/guest, since a process reads the proxy variables only once.
func TestGRPCGivesAProxyWithNoPortThePortOfHTTP(t *testing.T) {
	for proxy, want := range map[string]string{"127.0.0.1": "127.0.0.1:80", "[::1]": "[::1]:80", "127.0.0.1:3128": "127.0.0.1:3128"} {
		var got resolved
		r, err := resolver.Get("dns").Build(resolver.Target{URL: url.URL{Scheme: "dns", Path: "/" + proxy}}, &got, resolver.BuildOptions{})
		testenv.Must(t, err)
		r.Close()
		if len(got.addresses) != 1 || got.addresses[0].Addr != want {
			t.Errorf("%s resolves to %v", proxy, got.addresses)
		}
	}
}
