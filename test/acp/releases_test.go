//go:build real && compat

package acp_test

import (
	"testing"

	"github.com/clawguest/clawguest/testenv/acpclient"
)

func TestScenariosOnEachAgent(t *testing.T) { playAll(t, acpclient.Targets()) }

func TestProcessesOfEachAgent(t *testing.T) { testProcesses(t, acpclient.Targets()) }
