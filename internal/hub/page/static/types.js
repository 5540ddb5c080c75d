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
 * @property {Record<string, string | number>} evidence
 */

/** @typedef {{code: string, subject?: string, message?: string, remedy?: string}} Note */
/** @typedef {{name: string, result: string, message?: string, remedy?: string}} Check */
/** @typedef {{state: string, reason: string}} Capability */
/** @typedef {{name: string, state: string, pid: number, restarts: number, adopted?: boolean}} Process */
/** @typedef {{used_bytes: number, limit_bytes: number}} Memory */
/** @typedef {Memory & {at: string}} Sample */
/** @typedef {{waiting_on: string, since: string, running: number}} Turn */
/** @typedef {{guest_version?: string, openclaw_version?: string, exit_code?: number}} Run */

/**
 * @typedef {object} Guest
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
/** @typedef {{id: string, action: string, state: string, message?: string, issued_at: string}} Command */

/**
 * @typedef {object} GuestView
 * @property {Guest} guest
 * @property {Record<Action, ActionState>} actions
 * @property {Command[]} commands Newest first.
 * @property {Sample[]} memory Oldest first.
 * @property {Report[]} timeline Newest first.
 * @property {boolean} more Whether there are earlier reports.
 */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} status
 * @property {Failure | null} failure
 * @property {string} last_seen
 * @property {number} warnings
 * @property {Turn | null} turn
 * @property {Memory} [memory]
 */

/**
 * @typedef {object} FleetView
 * @property {number} total
 * @property {number} trouble
 * @property {{status: string, count: number}[]} statuses
 * @property {number} matched
 * @property {Row[]} guests
 */

export {};
