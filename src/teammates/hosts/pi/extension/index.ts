// The loader that `team setup pi` leaves in a user's Pi imports this path, so this file never moves.
export { default } from "../../../harnesses/pi/extension/index.ts";
