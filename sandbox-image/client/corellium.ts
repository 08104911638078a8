import { request } from "./bridge.ts";
import { expose } from "./expose.ts";
export const corellium = expose("corellium", {
  request,
  get: (path: string, query?: object) => request({ method: "GET", path, query }),
  instance: (id: string) => ({ get: () => request({ method: "GET", path: `/v1/instances/${id}` }) }),
});
