package outbox

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// No connection is made to any of these.
func TestWhichAddressesAreInternal(t *testing.T) {
	for want, hosts := range map[bool]string{
		true: `127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 198.18.0.1 224.0.0.1 255.255.255.255
			:: ::1 ::ffff:10.0.0.1 ::127.0.0.1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 64:ff9b::a00:1 2002:a00:1:: localhost app.LOCALHOST.`,
		false: `203.0.113.9 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.9 example.org notlocalhost`,
	} {
		for host := range strings.FieldsSeq(hosts) {
			if isPlainlyInternal(host) != want {
				t.Errorf("%s should be internal: %v", host, want)
			}
		}
	}
}

func TestANameThatLeadsInsideIsRefusedWhenItIsUsed(t *testing.T) {
	var calls atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer receiver.Close()
	for _, publicOnly := range []bool{true, false} {
		to := Destination{Webhook: strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1), Secret: "s", publicOnly: publicOnly}
		got := to.transport("test").send(t.Context(), []*pendingMessage{{}})
		if (got.reason == errInternal.Error()) != publicOnly || (calls.Load() == 0) != publicOnly {
			t.Errorf("with publicOnly %v it gives %+v, after %d calls", publicOnly, got, calls.Load())
		}
	}
}

func TestAPrivateTaskGoesOnlyToDestinationsThatNameItsID(t *testing.T) {
	for tasks, want := range map[string][2]bool{"": {true, false}, "Town": {true, false}, "7": {true, true}, "8": {false, false}} {
		d := Destination{Events: []string{"e"}, Tasks: strings.Fields(tasks)}
		if got := [2]bool{d.wants(Message{Event: "e", TaskID: 7, TaskName: "town"}), d.wants(Message{Event: "e", TaskID: 7, TaskName: "town", Private: true})}; got != want {
			t.Errorf("a destination for %q hears of a public and a private task: %v", tasks, got)
		}
	}
}
