// Nodeagent runs in a node's VM, and is the tests' way in. It serves HTTP on streams
// that share one serial port:
//
//	CONNECT HOST:PORT                  connects to that address in the VM
//	POST /listen?address=A&name=N      listens on A, and passes each connection back as a stream; DNS gives A for each N
//	POST /run?script=S                 runs a shell script with the body as its input
package main

import (
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/clawguest/clawguest/testenv/kube/tunnel"
)

func main() {
	if _, err := os.Stat("/job.json"); err != nil {
		log.Fatal("nodeagent: this program is only for a node's VM")
	}
	port, err := os.OpenFile("/dev/vport0p1", os.O_RDWR, 0)
	if err != nil {
		log.Fatal(err)
	}
	names := &nameServer{}
	go func() { log.Fatal(names.serve(tunnel.DNSAddress + ":53")) }()
	log.Fatal(http.Serve(tunnel.Server(port), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch {
		case r.Method == http.MethodConnect:
			err = connect(w, r)
		case r.URL.Path == "/listen":
			err = listen(w, r, names)
		default:
			run(w, r)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})))
}

// takeOver answers 200, and returns the stream for other use. The client sends nothing more until it has that answer.
func takeOver(w http.ResponseWriter) (net.Conn, error) {
	stream, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, err = stream.Write([]byte(tunnel.Accepted))
	return stream, err
}

func connect(w http.ResponseWriter, r *http.Request) error {
	target, err := net.Dial("tcp", r.RequestURI)
	if err != nil {
		return err
	}
	defer target.Close()
	stream, err := takeOver(w)
	if err != nil {
		return err
	}
	tunnel.Join(stream, target)
	return nil
}

func listen(w http.ResponseWriter, r *http.Request, names *nameServer) error {
	address := r.FormValue("address")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	// This fails, harmlessly, if the node has the address already.
	_ = exec.Command("ip", "address", "add", host+"/32", "dev", "lo").Run()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	for _, name := range r.Form["name"] {
		names.add(name, net.ParseIP(host))
	}
	stream, err := takeOver(w)
	if err != nil {
		return err
	}
	session := tunnel.Client(stream)
	go tunnel.Forward(listener, session.Open)
	<-session.CloseChan()
	return nil
}

func run(w http.ResponseWriter, r *http.Request) {
	command := exec.Command("sh", "-ec", r.URL.Query().Get("script"))
	command.Stdin = r.Body
	out, err := command.CombinedOutput()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		out = append(out, err.Error()...)
	}
	_, _ = w.Write(out)
}
