import { call } from "./bridge.ts";
export const artifacts = {
  save: (name: string, data: Uint8Array) => call({ op: "artifacts.save", name }, data),
};
