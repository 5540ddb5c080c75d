// The shapes that the API gives. Times are RFC 3339 strings. Only editors and
// type checkers load this file.

/**
 * @typedef {object} Failure
 * @property {string} class
 * @property {string} reason
 * @property {string} [subject]
 * @property {string} [status]
 * @property {string} message
 * @property {string} remedy
 * @property {string} at
 * @property {string} [source]
 * @property {{limit_bytes?: number, postmortem?: PostMortem}} evidence It has other measures too, each a number or a name.
 */

/**
 * @typedef {object} PostMortem
 * @property {{before_ms: number, used_bytes: number}[]} [memory] Oldest first.
 * @property {{name: string, bytes: number}[]} [largest] Largest first.
 * @property {string[]} [signatures]
 */

/** @typedef {{code: string, subject?: string, message?: string, remedy?: string}} Note */
/** @typedef {{name: string, result: string, reason?: string, message?: string, remedy?: string}} Check */
/** @typedef {{state: string, reason: string}} Capability */
/** @typedef {{name: string, state: string, pid: number, restarts: number, adopted?: boolean}} Process */
/** @typedef {{used_bytes: number, limit_bytes: number}} Memory */
/** @typedef {Memory & {at: string}} Sample */

/**
 * @typedef {object} Turn
 * @property {string} waiting_on
 * @property {string} since
 * @property {number} running
 * @property {number} [attempt] How many model calls have failed in a row. The rest say how the latest did.
 * @property {string} [class]
 * @property {string} [reason]
 * @property {number} [http_status]
 */

/**
 * @typedef {object} Run
 * @property {string} [guest_version]
 * @property {string} [openclaw_version]
 * @property {string} [agent_kind]
 * @property {string} [agent_name]
 * @property {string} [agent_version]
 * @property {boolean} [unprompted]
 * @property {number} [exit_code]
 */

/**
 * @typedef {object} Guest
 * @property {Record<string, string>} [labels]
 * @property {string} id
 * @property {string} incarnation
 * @property {string} status
 * @property {boolean} terminal
 * @property {string} last_seen
 * @property {Failure | null} failure
 * @property {Failure[]} conditions
 * @property {Failure | null} last_failure
 * @property {Note[]} warnings
 * @property {Process[]} processes
 * @property {Record<string, Capability>} capabilities
 * @property {Check[]} checks
 * @property {Turn | null} turn
 * @property {Memory} [memory]
 * @property {Run} [run]
 */

/**
 * @typedef {object} Report
 * @property {number} seq
 * @property {string} incarnation
 * @property {string} at
 * @property {string} kind
 * @property {Run} [run]
 * @property {Check[]} [checks]
 * @property {Process} [process]
 * @property {Failure} [failure]
 * @property {{class: string, subject?: string}} [recovery]
 * @property {Note} [warning]
 * @property {Note} [notice]
 * @property {{action: string, done: boolean, message?: string}} [command]
 */

/** @typedef {"retry" | "restart" | "stop"} Action */
/** @typedef {{enabled: boolean, reason?: string, via?: string}} ActionState */
/** @typedef {{id: string, action: string, state: string, message?: string, issued_at: string, outdated?: boolean}} Command */

/** @typedef {{class: string, at: string, samples: Sample[]}} Curve The memory use that led to a failure. */

/**
 * @typedef {object} Sandbox
 * @property {string} name Its incarnation.
 * @property {string} [status] Absent once its reports have aged out.
 * @property {string} last_seen
 * @property {Failure | null} failure
 * @property {Failure | null} first_cause
 * @property {Failure[]} [endings] The platform's.
 * @property {{from: string, to?: string}[]} offline
 * @property {Curve | null} memory That of its latest death, loss or lack of memory.
 * @property {string} [postmortem_at] When its latest sealed post-mortem came.
 * @property {Failure} [postmortem_of] The failure that it is of.
 * @property {number} [postmortem_seq] That failure's report.
 * @property {string} [postmortem_file] A name for the file.
 * @property {boolean} [alive] Whether it still sends heartbeats.
 */

/**
 * What only the hub knows of a guest.
 * @typedef {object} Triage
 * @property {"connected" | "unconfirmed" | "silent" | "ended"} link
 * @property {boolean} attention
 * @property {boolean} acknowledged
 * @property {string} failure_key Names all that is wrong with it now.
 * @property {string} state_key Changes with any new failure, run or sandbox.
 * @property {CrashLoop} [crash_loop]
 */

/**
 * A process that keeps dying. Between its deaths the guest has no failure.
 * @typedef {object} CrashLoop
 * @property {number} crashes
 * @property {string} since
 * @property {Failure} failure The latest.
 * @property {string} [settles_at] When it will count as recovered. Absent while it is down.
 */

/**
 * @typedef {object} GuestFacts
 * @property {Guest} guest
 * @property {string} run Names the present run.
 * @property {Record<Action, ActionState>} actions Empty for a token that only reads.
 * @property {Command[]} commands Those of the present run, newest first.
 * @property {Sample[]} memory Oldest first, and empty unless it is connected.
 * @property {Sandbox[]} sandboxes The current one first.
 * @property {Row[]} [other_runs] Those in the same sandbox.
 * @property {number} [more_runs] How many of them are not listed.
 * @property {Report[]} timeline Newest first.
 * @property {boolean} more Whether there are earlier reports.
 */

/** @typedef {GuestFacts & Triage} GuestView */

/**
 * @typedef {object} RowFacts
 * @property {Record<string, string>} [labels]
 * @property {string} id
 * @property {string} incarnation
 * @property {string} status
 * @property {Failure | null} failure
 * @property {string} last_seen
 * @property {number} warnings
 * @property {Note | null} warning The first of them.
 * @property {boolean} [unprompted]
 * @property {Turn | null} turn
 * @property {Memory} [memory]
 */

/** @typedef {RowFacts & Triage} Row */

/**
 * The first three counts are of the whole fleet, and the rest follow the search.
 * @typedef {object} FleetView
 * @property {number} total
 * @property {number} total_trouble
 * @property {number} unconfirmed
 * @property {number} trouble
 * @property {{status: string, count: number}[]} statuses
 * @property {{class: string, guests: number}[]} causes Of those in trouble, by class and reason.
 * @property {number} matched
 * @property {Row[]} guests
 * @property {Trend} [history]
 * @property {{token_command: string, secret_variable?: string}} [enrol] Given to the operator while there is no guest.
 */

/**
 * @typedef {object} Answer
 * @property {string} revision
 * @property {string} now
 * @property {string} role
 * @property {string} [problem] What is wrong with the hub itself.
 * @property {FleetView | GuestView} view
 */

/**
 * @typedef {object} Trend
 * @property {string} since The start of the first bucket.
 * @property {number} bucket_seconds
 * @property {number} total
 * @property {{class: string, count: number, buckets: number[]}[]} failures By class and reason.
 */

export {};
